// Polls the shared-memory rings that are in use. An idle ring costs nothing until its writer
// sets a bit in this rank's notify page.
#pragma once

#include <vector>

#include "transport/poller.hpp"
#include "transport/shm/shm_connection.hpp"

namespace oriel::transport {

class ShmPoller final : public Poller {
 public:
  ShmPoller(Peers& peers, drivers::shm::Mesh& mesh);

  bool adopt(Peers& /*peers*/, const Path& path) override { return path.mesh == &mesh_; }
  std::unique_ptr<Connection> make_connection(const EndpointParams& params, Rank peer,
                                              const Path& path, std::uint32_t slot) override;
  std::size_t poll(Time now) override;
  /// Stops polling the rings that have been silent for a few milliseconds.
  void on_tick(Time now) override;
  void arm() override { is_newly_armed_ = mesh_.arm(); }
  void add_wakeups(Wakeups& wakeups) const override;

  /// Looks for a frame up to `attempts` times, delivers a burst from its ring, and returns how many
  /// frames that was. A notification ends it early.
  [[gnu::always_inline]] std::size_t spin(unsigned attempts) {
    const drivers::shm::NotifyPage& notify_page = notify_page_;
    for (; attempts > 0 && !notify_page.has_notifications(); --attempts) {
      for (ShmConnection& connection : watched_) {
        if (!connection.has_frame()) continue;
        // The ring that is served goes last, so that a busy one starves no other.
        if (&connection != &watched_.back()) {
          watched_.splice(watched_.end(), watched_, watched_.iterator_to(connection));
        }
        return connection.receive();
      }
    }
    return 0;
  }

  /// Looks for a frame from `wanted`, at least once and at about `looks` rings in all. Gives false
  /// as soon as any other ring needs a poll, so that none is starved.
  [[gnu::always_inline]] bool await_frame(const ShmConnection& wanted, int looks) const noexcept {
    if (!wanted.watched_hook.is_linked()) return false;
    do {
      if (notify_page_.has_notifications()) return false;
      for (const ShmConnection& connection : watched_) {
        if (&connection == &wanted) continue;
        if (connection.has_frame()) return false;
        --looks;
      }
      if (wanted.has_frame()) return true;
    } while (--looks > 0);
    return false;
  }

  // For connections.

  void watch(ShmConnection& connection) noexcept;
  void forget(drivers::Slot slot) noexcept { connections_[slot] = nullptr; }

 private:
  [[gnu::noinline]] void take_notifications();

  Peers& peers_;
  drivers::shm::Mesh& mesh_;
  drivers::shm::NotifyPage& notify_page_;
  base::List<ShmConnection, &ShmConnection::watched_hook> watched_;
  std::vector<ShmConnection*> connections_;  // by slot in the mesh
  Time next_sweep_;
  bool is_newly_armed_ = false;
};

}  // namespace oriel::transport
