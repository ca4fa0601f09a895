// Polls the rings that are in use. The others cost nothing until their writers knock.
#pragma once

#include <vector>

#include "transport/ring_connection.hpp"

namespace oriel::transport {

class Peers;

class RingWatch {
 public:
  /// Answers the knocks at this rank's porch in `mesh` from now on.
  void add(drivers::shm::Mesh& mesh, Peers& peers) {
    doors_.push_back({&mesh.porch(mesh.own_slot()), &mesh, &peers});
  }

  void watch(RingConnection& connection) noexcept {
    if (!connection.watched_hook.is_linked()) watched_.push_back(connection);
    connection.on_watched();
  }

  /// Delivers a burst from each ring, and returns how many frames that was.
  std::size_t receive() {
    for (const Door& door : doors_) {
      if (door.porch->has_knocks()) [[unlikely]]
        answer(door);
    }
    std::size_t count = 0;
    for (RingConnection& connection : watched_) {
      if (connection.has_frame()) count += connection.receive();
    }
    return count;
  }

  /// Looks up to `looks` times for the next frame, and delivers its ring's burst. Returns how many
  /// frames that was. A knock ends it early.
  [[gnu::always_inline]] std::size_t await_frame(unsigned looks) {
    const drivers::shm::Porch& porch = *doors_.front().porch;
    for (; looks > 0 && !porch.has_knocks(); --looks) {
      for (RingConnection& connection : watched_) {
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
  struct Door {
    drivers::shm::Porch* porch;
    drivers::shm::Mesh* mesh;
    Peers* peers;
  };

  void answer(const Door& door);

  std::vector<Door> doors_;
  pools::List<RingConnection, &RingConnection::watched_hook> watched_;
  Time next_sweep_;
};

}  // namespace oriel::transport
