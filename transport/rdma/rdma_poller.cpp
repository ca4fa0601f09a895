#include "transport/rdma/rdma_poller.hpp"

#include "transport/peers.hpp"

namespace oriel::transport {

// A link to a neighbour, or to this rank itself, serves windows alone.
std::size_t RdmaPoller::receive() {
  device_->poll_completions();
  while (drivers::rdma::Link* link = device_->take_ready_link()) {
    if (peers_->path_to(link->peer()).device == nullptr) {
      link->arrivals.clear();
      // The connection notices a neighbour's death.
      if (peers_->path_to(link->peer()).exists()) peers_->connect(link->peer());
      if (link->error() != success) peers_->receiver().on_memory_link_lost(link->peer());
      continue;
    }
    auto& connection = static_cast<RdmaConnection&>(peers_->connect(link->peer()));
    if (!connection.polled_hook.is_linked()) polled_.push_back(connection);
  }
  std::size_t count = 0;
  for (auto connection = polled_.begin(); connection != polled_.end();) {
    count += connection->receive();
    connection = connection->needs_polling() ? std::next(connection) : polled_.erase(connection);
  }
  return count;
}

pools::EagerRing* RdmaPoller::take_ring(unsigned heat) {
  const std::size_t ring_count = device_->caps().ring_count;
  if (rings_.size() != ring_count) {
    rings_ = std::vector<pools::EagerRing>(ring_count);
    pin_ = device_->pin(std::as_bytes(std::span(rings_)), drivers::rdma::Rights::window);
    for (pools::EagerRing& ring : rings_) free_.push_back(&ring);
  }
  if (free_.empty()) hottest_refused_ = std::max(hottest_refused_, heat);
  if (!pin_ || free_.empty()) return nullptr;
  pools::EagerRing* ring = free_.back();
  free_.pop_back();
  return ring;
}

void RdmaPoller::give_back(pools::EagerRing& ring) noexcept {
  ring.clear();
  free_.push_back(&ring);
}

}  // namespace oriel::transport
