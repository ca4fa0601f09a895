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
