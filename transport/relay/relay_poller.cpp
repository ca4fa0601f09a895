#include "transport/relay/relay_poller.hpp"

#include "transport/transport.hpp"

namespace oriel::transport {

RelayPoller::RelayPoller(Peers& peers, Relay& relay)
    : peers_(peers), relay_(relay), connections_(peers.size()) {
  if (peers.role() == Role::server) peers.set_listener(*this);
}

std::unique_ptr<Connection> RelayPoller::make_connection(const EndpointParams& params, Rank peer,
                                                         const Path& /*path*/,
                                                         std::uint32_t /*slot*/) {
  auto connection =
      std::make_unique<RelayConnection>(peers_.transport(), *this, params, peer, relay_);
  connections_[peer] = connection.get();
  return connection;
}

std::size_t RelayPoller::poll(Time /*now*/) {
  return relay_.receive(
      [this](const RelayHeader& header, Bytes body) { on_completion(header, body); });
}

void RelayPoller::on_completion(const RelayHeader& header, Bytes body) {
  const Rank rank = header.peer;
  if (header.kind == RelayOp::opened && is_client(rank)) [[unlikely]]
    peers_.add(rank, peers_.path_to(rank), peers_.params());
  if (connections_[rank] == nullptr) [[unlikely]] {
    if (peers_.is_vacant(rank)) return;
    peers_.connection_to(rank);
  }
  connections_[rank]->on_completion(header, body);
}

// Once the dataplane is lost, no client is removed: a vacant rank would give `peer_lost` instead.
void RelayPoller::on_tick(Time now) {
  if (now < next_check_ || relay_.error() != success) return;
  next_check_ = now + std::chrono::milliseconds(50);
  for (const RelayConnection* connection : connections_) {
    if (connection != nullptr && connection->error() != success && is_client(connection->peer())) {
      peers_.remove(connection->peer());
    }
  }
  if (!relay_.detect_loss()) return;
  for (RelayConnection* connection : connections_) {
    if (connection != nullptr) connection->fail(relay_.error());
  }
  peers_.receiver().on_disconnected(relay_.error());
  peers_.transport().note_progress();
}

void RelayPoller::arm() {
  if (relay_.error() != success) return;
  if (!drivers::shm::SocketDoorbell::take_signal(relay_.socket())) next_check_ = {};
  is_newly_armed_ = relay_.doorbell().arm();
}

void RelayPoller::add_wakeups(Wakeups& wakeups) const {
  if (relay_.error() != success) return;
  wakeups.add_descriptor(relay_.socket().get());
  if (is_newly_armed_) wakeups.add_second_look(peers_.transport().now());
  wakeups.needs_polling |= relay_.has_backlog();
}

void RelayPoller::hold(Rank rank, RankHold reason) noexcept {
  relay_.post(
      {RelayOp::hold_rank, static_cast<std::uint8_t>(reason), static_cast<std::uint16_t>(rank)});
}

}  // namespace oriel::transport
