#include "transport/transport.hpp"

#include <algorithm>

#include "transport/datagram/checksum.hpp"
#include "transport/relay/relay_connection.hpp"

namespace oriel::transport {
namespace {

constexpr Duration tick_interval = std::chrono::microseconds(25);
constexpr Duration longest_gap = std::chrono::microseconds(20);

[[gnu::cold]] void drop(std::uint64_t& count_for_cause) { ++count_for_cause; }

}  // namespace

Peers& Transport::add_endpoint(const EndpointParams& params, std::vector<Path> paths,
                               drivers::rdma::Device* device) {
  drivers::shm::Mesh* mesh = nullptr;
  Relay* relay = nullptr;
  for (const Path& path : paths) {
    if (path.mesh != nullptr) {
      mesh = path.mesh;
    } else if (path.relay != nullptr) {
      relay = path.relay;
    }
    for (drivers::Driver* driver : {path.driver, path.second_rail.driver}) {
      if (driver != nullptr && std::ranges::find(drivers_, driver) == drivers_.end()) {
        drivers_.push_back(driver);
      }
    }
  }
  if (params.liveness.idle_timeout() != Duration()) {
    shortest_patience_ = std::min(shortest_patience_, params.liveness.idle_timeout());
  }
  Peers& peers = *endpoints_.emplace_back(std::make_unique<Peers>(*this, params, std::move(paths)));
  if (mesh != nullptr) rings_.add(*mesh, peers);
  if (device != nullptr) links_.attach(*device, peers);
  if (relay != nullptr) (relay_ = relay)->serve(peers);
  return peers;
}

Connection& Transport::add_connection(const EndpointParams& params, Rank peer, Path path) {
  if (path.relay != nullptr) {
    return *connections_.emplace_back(
        std::make_unique<RelayConnection>(*this, params, peer, *path.relay));
  }
  if (path.device != nullptr) {
    return *connections_.emplace_back(std::make_unique<RdmaConnection>(
        *this, params, path.device->link_to(peer), path.responder));
  }
  if (path.driver == nullptr) {
    return *connections_.emplace_back(
        std::make_unique<ShmConnection>(*this, params, *path.mesh, path.route));
  }
  const auto index = static_cast<std::uint32_t>(by_token_index_.size());
  Connection& connection = *connections_.emplace_back(std::make_unique<DatagramConnection>(
      *this, params, index, peer,
      std::array{drivers::DriverRoute{path.driver, path.route}, path.second_rail}, path.responder));
  by_token_index_.push_back(static_cast<DatagramConnection*>(&connection));
  return connection;
}

bool Transport::poll(Time now) {
  if (now - now_ > longest_gap) {
    back_at_ = now;
    is_catching_up_ = true;
  }
  now_ = now;
  if (unstamped_ != nullptr) std::exchange(unstamped_, nullptr)->start_measuring(now);
  const std::uint64_t sent_before = counters_.frames_sent;

  std::size_t delivered = rings_.receive();
  if (links_.device() != nullptr) [[unlikely]]
    delivered += links_.receive();
  if (relay_ != nullptr) delivered += relay_->receive();
  if (delivered != 0) {
    transmit();
    counters_.frames_received += delivered;
  }

  std::size_t received = 0;
  for (drivers::Driver* driver : drivers_) {
    const std::size_t count = driver->receive(arrivals_);
    if (count == 0) continue;
    transmitter_.gather();
    for (std::size_t i = 0; i < count; ++i) on_frame(std::move(arrivals_[i]), *driver);
    serve_ready();  // replies do not wait for the other drivers, or for the timers
    received += count;
    counters_.frames_received += count;
  }
  is_catching_up_ &= received >= drivers::burst_size;

  if (now >= next_tick_) {
    tick();
    has_drained_ |= received == 0;
    if (now >= next_liveness_check_) check_liveness();
  }
  transmit();
  return std::exchange(has_progressed_, false) || delivered + received != 0 ||
         counters_.frames_sent != sent_before;
}

// A connection stays linked while it is served, so that its own writes do not queue it again.
void Transport::serve_ready() {
  transmitter_.gather();
  for (auto connection = ready_.begin(); connection != ready_.end();) {
    connection = connection->service() ? std::next(connection) : ready_.erase(connection);
  }
  transmitter_.finish();
}

[[gnu::noinline]] void Transport::post_works() noexcept { links_.device()->post(); }

void Transport::on_frame(pools::FragmentPtr frame, const drivers::Driver& from) {
  Bytes body = frame->bytes();
  const auto* header = take<FrameHeader>(body);
  if (header == nullptr) return drop(counters_.dropped_malformed);
  if (header->crc != frame_crc(frame->bytes())) return drop(counters_.dropped_corrupt);
  if (header->kind >= FrameKind::hello) [[unlikely]]
    return on_tokenless(*frame, *header, body);
  if (header->version != wire_version) return drop(counters_.dropped_foreign);

  const std::size_t index = header->token & token_index_mask;
  if (index >= by_token_index_.size() || !by_token_index_[index]->accepts(header->token)) {
    return drop(counters_.dropped_wrong_key);
  }
  by_token_index_[index]->on_frame(std::move(frame), from);
}

void Transport::on_tokenless(const pools::Fragment& frame, const FrameHeader& header, Bytes body) {
  const FrameKind kind = header.kind;
  if (header.version != header_version(kind)) return drop(counters_.dropped_foreign);
  if (const auto* hello = kind == FrameKind::hello ? take<Hello>(body) : nullptr) {
    const auto takes_it = [&](const auto& peers) { return peers->on_hello(*hello, frame); };
    if (std::ranges::none_of(endpoints_, takes_it)) ++counters_.dropped_wrong_key;
  } else if (const auto* refusal = kind == FrameKind::refusal ? take<Refusal>(body) : nullptr) {
    for (const auto& peers : endpoints_) peers->on_refusal(*refusal, header.sequence);
  } else {
    ++counters_.dropped_malformed;
  }
}

[[gnu::noinline]] bool Transport::is_at_frame_quota() const noexcept {
  if (!share_) return false;
  std::size_t held = 0;
  for (const Connection& connection : timed_) held += connection.stats().frames_in_flight;
  return held >= *share_;
}

void Transport::tick() {
  next_tick_ = now_ + tick_interval;
  reaper_.on_tick(now_);
  rings_.on_tick(now_);
  if (links_.device() != nullptr) links_.device()->on_tick(now_);
  if (relay_ != nullptr) relay_->on_tick(now_);
  for (const auto& peers : endpoints_) peers->on_tick(now_);
  for (auto connection = timed_.begin(); connection != timed_.end();) {
    const bool stays = connection->on_tick(now_) || connection->ready_hook.is_linked();
    connection = stays ? std::next(connection) : timed_.erase(connection);
  }
}

// A few at a time, so that no poll's cost grows with the live peers. A round of them all takes
// a sixteenth of the timeout, at most.
void Transport::check_liveness() noexcept {
  constexpr std::size_t batch = 16;
  const auto count = static_cast<Duration::rep>(std::max(connections_.size(), batch));
  next_liveness_check_ =
      now_ + std::min<Duration>(std::chrono::milliseconds(100), shortest_patience_ / count);
  for (std::size_t left = connections_.size(), checked = 0; left > 0 && checked < batch; --left) {
    Connection& connection = *connections_[next_to_check_++ % connections_.size()];
    checked += connection.error() == success ? 1 : 0;
    connection.check_liveness();
  }
  has_drained_ = false;
}

}  // namespace oriel::transport
