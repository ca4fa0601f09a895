#include "transport/shm/shm_poller.hpp"

#include "transport/peers.hpp"

namespace oriel::transport {

[[gnu::noinline]] void ShmPoller::answer(const PolledMesh& door) {
  door.notify_page->take_notifications([&](drivers::Slot slot) {
    if (slot >= door.mesh->size()) return;
    watch(static_cast<ShmConnection&>(door.peers->connect(door.mesh->rank_at(slot))));
  });
}

void ShmPoller::on_tick(Time now) noexcept {
  if (now < next_sweep_) return;
  next_sweep_ = now + std::chrono::milliseconds(1);
  for (auto connection = watched_.begin(); connection != watched_.end();) {
    connection = connection->on_sweep() ? std::next(connection) : watched_.erase(connection);
  }
}

}  // namespace oriel::transport
