// Polls the rings that are in use. The others cost nothing until their writers knock.
#pragma once

#include <vector>

#include "transport/shm/shm_connection.hpp"

namespace oriel::transport {

class Peers;

class ShmPoller {
 public:
  /// Answers the notifications at this rank's notify_page in `mesh` from now on.
  void add(drivers::shm::Mesh& mesh, Peers& peers) {
    doors_.push_back({&mesh.notify_page(mesh.own_slot()), &mesh, &peers});
  }

  void watch(ShmConnection& connection) noexcept {
    if (!connection.watched_hook.is_linked()) watched_.push_back(connection);
    connection.on_watched();
  }

  /// Delivers a burst from each ring, and returns how many frames that was.
  std::size_t receive() {
    for (const PolledMesh& door : doors_) {
      if (door.notify_page->has_notifications()) [[unlikely]]
        answer(door);
    }
    std::size_t count = 0;
    for (ShmConnection& connection : watched_) {
      if (connection.has_frame()) count += connection.receive();
    }
    return count;
  }

  /// Looks up to `looks` times for the next frame, and delivers its ring's burst. Returns how many
  /// frames that was. A knock ends it early.
  [[gnu::always_inline]] std::size_t await_frame(unsigned looks) {
    const drivers::shm::NotifyPage& notify_page = *doors_.front().notify_page;
    for (; looks > 0 && !notify_page.has_notifications(); --looks) {
      for (ShmConnection& connection : watched_) {
        if (!connection.has_frame()) continue;
        // The ring that was served goes last, so that a busy one starves no other.
        if (&connection != &watched_.back()) {
          watched_.splice(watched_.end(), watched_, watched_.iterator_to(connection));
        }
        return connection.receive();
      }
    }
    return 0;
  }
  [[nodiscard]] bool has_one_door() const noexcept { return doors_.size() == 1; }

  /// Stops polling the rings that have been silent for a few milliseconds.
  void on_tick(Time now) noexcept;

 private:
  struct PolledMesh {
    drivers::shm::NotifyPage* notify_page;
    drivers::shm::Mesh* mesh;
    Peers* peers;
  };

  void answer(const PolledMesh& door);

  std::vector<PolledMesh> doors_;
  base::List<ShmConnection, &ShmConnection::watched_hook> watched_;
  Time next_sweep_;
};

}  // namespace oriel::transport
