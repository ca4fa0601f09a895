#include "transport/datagram/datagram_poller.hpp"

#include <algorithm>
#include <optional>

#include "transport/datagram/datagram_connection.hpp"
#include "transport/datagram/handshake_frame.hpp"
#include "transport/transport.hpp"

namespace oriel::transport {
namespace {

[[gnu::cold]] void drop(std::uint64_t& count_for_cause) { ++count_for_cause; }

std::optional<Errc> cause_of(const Refusal& refusal, std::uint32_t servers_version) noexcept {
  if (servers_version != wire_version) return Errc::protocol_violation;
  const auto cause = static_cast<Errc>(refusal.cause);
  if (cause != Errc::wrong_key && cause != Errc::too_many_clients) return std::nullopt;
  return cause;
}

}  // namespace

bool DatagramPoller::adopt(Peers& peers, const Path& path) {
  if (path.driver == nullptr) return false;
  for (drivers::Driver* driver : {path.driver, path.second_rail.driver}) {
    if (driver == nullptr || std::ranges::count(drivers_, driver) != 0) continue;
    if (driver->capabilities().encrypts) key_cache_.prepare();
    if (driver->capabilities().receives_by_system_call) transport_.note_costly_wire();
    drivers_.push_back(driver);
  }
  by_slot_.reserve(transport_.peer_table().reserved());
  if (std::ranges::count(endpoints_, &peers, &Endpoint::peers) == 0) {
    drivers::Driver* clients = peers.path_to(peers.size() - 1).driver;
    const bool admits = peers.role() == Role::server && clients != nullptr;
    endpoints_.push_back(
        {&peers, admits ? std::make_unique<Admission>(peers, *this, *clients) : nullptr});
  }
  return true;
}

std::unique_ptr<Connection> DatagramPoller::make_connection(const EndpointParams& params, Rank peer,
                                                            const Path& path, std::uint32_t slot) {
  if (slot >= by_slot_.size()) by_slot_.resize(slot + 1);
  auto connection = std::make_unique<DatagramConnection>(
      transport_, *this, params, slot, peer,
      std::array{drivers::DriverRoute{path.driver, path.route}, path.second_rail}, path.responder);
  by_slot_[slot] = connection.get();
  return connection;
}

void DatagramPoller::forget(std::uint32_t slot) noexcept {
  if (std::exchange(by_slot_[slot], nullptr) == awaits_send_time_) awaits_send_time_ = nullptr;
}

void DatagramPoller::on_ended(const EndpointParams& params, const Nonce& peer) noexcept {
  if (params.role != Role::server) return;
  for (const Endpoint& endpoint : endpoints_) {
    if (endpoint.admission && &endpoint.peers->params() == &params)
      endpoint.admission->on_ended(peer);
  }
}

std::size_t DatagramPoller::poll(Time now) {
  constexpr Duration longest_gap = std::chrono::microseconds(20);
  if (now - std::exchange(polled_at_, now) > longest_gap) {
    resumed_at_ = now;
    is_catching_up_ = true;
  }
  if (awaits_send_time_ != nullptr) std::exchange(awaits_send_time_, nullptr)->set_send_time(now);
  std::size_t received = 0;
  for (drivers::Driver* driver : drivers_) {
    const std::size_t count = driver->receive(arrivals_);
    if (count == 0) continue;
    transport_.transmitter().gather();
    for (std::size_t i = 0; i < count; ++i) on_frame(std::move(arrivals_[i]), *driver);
    transport_.serve_ready();  // replies do not wait for the other drivers
    received += count;
    received_at_ = now;
  }
  backlog_ = received >= drivers::burst_size ? backlog_ + received : 0;
  is_catching_up_ &= backlog_ != 0;
  return received;
}

void DatagramPoller::on_frame(pools::FragmentPtr frame, drivers::Driver& from) {
  Bytes body = frame->bytes();
  const auto* header = take<FrameHeader>(body);
  if (header == nullptr || header->version != wire_version) [[unlikely]]
    return on_handshake(*frame, from);
  if (!belongs_to_connection(header->kind)) return drop(transport_.counters().dropped_malformed);

  const std::size_t slot = header->token & token_index_mask;
  DatagramConnection* connection = slot < by_slot_.size() ? by_slot_[slot] : nullptr;
  if (connection == nullptr || !connection->accepts(header->token, from)) {
    return on_unknown_token(*frame, *header, from);
  }
  if (!connection->unprotect(*frame, from)) return;
  if (unconfirmed_clients_ != 0) [[unlikely]]
    confirm_client(*connection, *frame);
  connection->on_frame(std::move(frame), from);
}

void DatagramPoller::confirm_client(const DatagramConnection& connection,
                                    const pools::Fragment& frame) {
  const Rank rank = connection.peer();
  for (const auto& [peers, admission] : endpoints_) {
    if (admission && peers->contains(rank) && peers->find(rank) == &connection)
      admission->on_frame(rank, frame);
  }
}

void DatagramPoller::on_unknown_token(const pools::Fragment& frame, const FrameHeader& header,
                                      const drivers::Driver& from) {
  ++transport_.counters().dropped_wrong_key;
  if (header.kind == FrameKind::closed) return;
  for (const auto& [peers, admission] : endpoints_) {
    if (admission && admission->listens_on(from)) admission->on_unknown_token(header, frame);
  }
}

template <class Visit>
void DatagramPoller::for_each_server(Visit visit) const {
  for (const Endpoint& endpoint : endpoints_) {
    if (endpoint.peers->role() != Role::client) continue;
    if (DatagramConnection* server = find(*endpoint.peers, server_rank)) visit(*server);
  }
}

// These frames name no connection of this side's, so each endpoint is asked in turn.
void DatagramPoller::on_handshake(const pools::Fragment& frame, drivers::Driver& from) {
  Counters& counters = transport_.counters();
  Bytes body = frame.bytes();
  const auto* header = take<HandshakeHeader>(body);
  if (header == nullptr || header->version == wire_version) return drop(counters.dropped_malformed);
  if (header->version != handshake_version) return drop(counters.dropped_foreign);
  if (header->crc != handshake_crc(frame.bytes())) return drop(counters.dropped_corrupt);
  const FrameKind kind = header->kind;
  if (const auto* hello = kind == FrameKind::hello ? take<Hello>(body) : nullptr) {
    const auto takes_it = [&](const Endpoint& one) { return on_hello(one, *hello, frame, from); };
    if (std::ranges::none_of(endpoints_, takes_it)) ++counters.dropped_wrong_key;
  } else if (const auto* refusal = kind == FrameKind::refusal ? take<Refusal>(body) : nullptr) {
    const std::optional<Errc> cause = cause_of(*refusal, header->detail);
    if (!cause) return drop(counters.dropped_malformed);
    for_each_server([&](DatagramConnection& server) { server.on_refusal(refusal->echo, *cause); });
  } else if (kind == FrameKind::reset) {
    for_each_server([&](DatagramConnection& server) {
      server.on_reset({header->token, header->tag});
    });
  } else {
    ++counters.dropped_malformed;
  }
}

// Returns whether the hello proves that its sender has this endpoint's key.
bool DatagramPoller::on_hello(const Endpoint& endpoint, const Hello& hello,
                              const pools::Fragment& frame, drivers::Driver& from) const {
  Peers& peers = *endpoint.peers;
  // A hello from the server's rank is from the server to itself.
  if (endpoint.admission && hello.from != server_rank) {
    return endpoint.admission->listens_on(from) && endpoint.admission->on_hello(hello, frame);
  }
  const auto rank = static_cast<Rank>(hello.from);
  if (!is_valid(hello, peers) || peers.is_vacant(rank)) return false;
  peers.connection_to(rank);
  DatagramConnection& connection = *find(peers, rank);
  if (connection.is_answered_by(hello)) from.on_peer_proven(frame);
  connection.on_hello(hello);
  return true;
}

void DatagramPoller::on_tick(Time now) {
  if (received_at_ != now) drained_at_ = now;
  bulk_senders_.on_tick(now);
  for (const Endpoint& endpoint : endpoints_) {
    if (endpoint.admission) endpoint.admission->on_tick(now);
  }
}

bool DatagramPoller::has_drained() const noexcept {
  return drained_at_ > transport_.last_liveness_check();
}

void DatagramPoller::arm() {
  for (drivers::Driver* driver : drivers_) driver->arm();
}

// With no buffer to receive into, a descriptor would stay readable.
void DatagramPoller::add_wakeups(Wakeups& wakeups) const {
  const bool can_receive = !transport_.pool().exhausted();
  for (const drivers::Driver* driver : drivers_) {
    if (can_receive) {
      wakeups.add_descriptor(driver->descriptor());
      wakeups.add_descriptor(driver->second_descriptor());
    }
    wakeups.needs_polling |= !can_receive || driver->needs_polling();
  }
}

}  // namespace oriel::transport
