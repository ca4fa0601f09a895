#include "transport/shm/shm_poller.hpp"

#include "transport/transport.hpp"

namespace oriel::transport {

ShmPoller::ShmPoller(Peers& peers, drivers::shm::Mesh& mesh)
    : peers_(peers),
      mesh_(mesh),
      notify_page_(mesh.notify_page(mesh.own_slot())),
      connections_(mesh.size()) {
  peers.transport().offer_to_spin(*this);
}

std::unique_ptr<Connection> ShmPoller::make_connection(const EndpointParams& params, Rank /*peer*/,
                                                       const Path& path, std::uint32_t /*slot*/) {
  auto connection =
      std::make_unique<ShmConnection>(peers_.transport(), *this, params, mesh_, path.route);
  connections_[path.route] = connection.get();
  return connection;
}

std::size_t ShmPoller::poll(Time /*now*/) {
  if (notify_page_.has_notifications()) [[unlikely]]
    take_notifications();
  std::size_t count = 0;
  for (ShmConnection& connection : watched_) {
    if (connection.has_frame()) count += connection.receive();
  }
  return count;
}

void ShmPoller::take_notifications() {
  notify_page_.take_notifications([this](drivers::Slot slot) {
    if (slot >= mesh_.size()) return;
    peers_.connect(mesh_.rank_at(slot));
    if (connections_[slot] != nullptr) watch(*connections_[slot]);
  });
}

void ShmPoller::watch(ShmConnection& connection) noexcept {
  if (!connection.watched_hook.is_linked()) watched_.push_back(connection);
  connection.on_watched();
}

void ShmPoller::on_tick(Time now) {
  if (now < next_sweep_) return;
  next_sweep_ = now + std::chrono::milliseconds(1);
  for (auto connection = watched_.begin(); connection != watched_.end();) {
    connection = connection->on_sweep() ? std::next(connection) : watched_.erase(connection);
  }
}

void ShmPoller::add_wakeups(Wakeups& wakeups) const {
  wakeups.add_descriptor(mesh_.descriptor());
  if (is_newly_armed_) wakeups.add_second_look(peers_.transport().now());
}

}  // namespace oriel::transport
