#include "transport/rdma/rdma_poller.hpp"

#include "transport/transport.hpp"

namespace oriel::transport {

RdmaPoller::RdmaPoller(Peers& peers, drivers::rdma::Device& device)
    : peers_(peers), device_(device), connections_(peers.size()) {
  peers.transport().flush_after_transmit(*this);
}

std::unique_ptr<Connection> RdmaPoller::make_connection(const EndpointParams& params, Rank peer,
                                                        const Path& path, std::uint32_t /*slot*/) {
  auto connection = std::make_unique<RdmaConnection>(peers_.transport(), *this, params,
                                                     device_.link_to(peer), path.responder);
  connections_[peer] = connection.get();
  return connection;
}

// If a peer's frames take another wire, its link serves only windows. A connection is opened all
// the same, since that is what notices the peer's death.
std::size_t RdmaPoller::poll(Time /*now*/) {
  device_.poll_completions();
  while (drivers::rdma::Link* link = device_.take_ready_link()) {
    const Rank peer = link->peer();
    if (connections_[peer] == nullptr && peers_.path_to(peer).exists()) peers_.connect(peer);
    if (RdmaConnection* connection = connections_[peer]) {
      if (!connection->polled_hook.is_linked()) polled_.push_back(*connection);
    } else {
      link->arrivals.clear();
      if (link->error() != success) peers_.receiver().on_memory_link_lost(peer);
    }
  }
  std::size_t count = 0;
  for (auto connection = polled_.begin(); connection != polled_.end();) {
    count += connection->receive();
    connection = connection->needs_polling() ? std::next(connection) : polled_.erase(connection);
  }
  return count;
}

// A write to an eager ring makes no completion, so the rings are taken back. Until each peer has
// answered, its connection stays among those that are polled.
void RdmaPoller::arm() {
  for (RdmaConnection& connection : polled_) connection.revoke_ring();
  device_.arm();
}

void RdmaPoller::add_wakeups(Wakeups& wakeups) const {
  wakeups.add_descriptor(device_.descriptor());
  wakeups.needs_polling |= device_.needs_polling() || device_.has_ready_links() || !polled_.empty();
}

pools::EagerRing* RdmaPoller::take_ring(unsigned rate) {
  const std::size_t ring_count = device_.caps().ring_count;
  if (rings_.size() != ring_count) {
    rings_ = std::vector<pools::EagerRing>(ring_count);
    pin_ = device_.pin(std::as_bytes(std::span(rings_)), drivers::rdma::Rights::window);
    for (pools::EagerRing& ring : rings_) free_.push_back(&ring);
  }
  if (free_.empty()) highest_rate_refused_ = std::max(highest_rate_refused_, rate);
  if (!pin_ || free_.empty()) return nullptr;
  pools::EagerRing* ring = free_.back();
  free_.pop_back();
  return ring;
}

void RdmaPoller::free_ring(pools::EagerRing& ring) noexcept {
  ring.clear();
  free_.push_back(&ring);
}

}  // namespace oriel::transport
