// Where the ranks on one host find each other, prove that they know the key, and trade segments.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <oriel/types.hpp>
#include <span>
#include <string>
#include <vector>

#include "drivers/local_socket.hpp"
#include "drivers/neighbours.hpp"
#include "drivers/shm/peer_memory.hpp"

namespace oriel::drivers::shm {

/// Names the running kernel. Processes that get the same answer share their cores.
std::string this_machine();

/// Listens on an abstract socket, which leaves nothing in the file system. Its calls block and
/// throw.
class ShmBootstrap {
 public:
  /// What a neighbour has handed over.
  struct Neighbour {
    base::Descriptor socket;
    base::Descriptor segment;
    Cookie cookie;
  };
  /// Gets each neighbour in turn, so that only one segment's descriptor is open at a time.
  using Welcome = std::function<void(Slot, Neighbour)>;

  ShmBootstrap(Bytes secret, Rank rank);

  [[nodiscard]] Rank rank() const noexcept { return rank_; }
  /// One word that tells the other ranks where this one is.
  [[nodiscard]] const std::string& address() const noexcept { return address_; }
  /// The ranks within reach, this one included, given all their addresses: those on the same kernel
  /// and in the same network namespace.
  [[nodiscard]] std::vector<Rank> neighbours(std::span<const std::string> addresses) const;

  /// Calls the lower neighbours, and is called by the higher. `segment` goes only to a process of
  /// the same user that has proved that it knows the key.
  void exchange_segments(std::span<const std::string> addresses, const base::Descriptor& segment,
                         Cookie cookie, Time deadline, const Welcome& welcome) const;

 private:
  class Meeting;

  std::array<std::uint8_t, 32> key_{};
  Rank rank_;
  std::string address_;
  base::Descriptor listener_;
};

}  // namespace oriel::drivers::shm
