// How the ranks on one host connect, authenticate each other, and exchange shared-memory segments.
#pragma once

#include <functional>
#include <oriel/types.hpp>
#include <span>
#include <string>
#include <vector>

#include "drivers/authenticator.hpp"
#include "drivers/local_socket.hpp"
#include "drivers/neighbours.hpp"
#include "drivers/shm/peer_memory.hpp"

namespace oriel::drivers::shm {

/// `MACHINE:NETWORK`, which names the running kernel and the network namespace. Processes of one
/// machine share their cores, and one user's processes of one host can share memory.
std::string this_host();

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
  using OnNeighbour = std::function<void(Slot, Neighbour)>;

  /// `authenticator` must outlive it.
  ShmBootstrap(const Authenticator& authenticator, Rank rank);

  [[nodiscard]] Rank rank() const noexcept { return rank_; }
  /// One word that tells the other ranks where this one is.
  [[nodiscard]] const std::string& address() const noexcept { return address_; }
  /// The ranks within reach, this one included, given all their addresses: those on the same kernel
  /// and in the same network namespace.
  [[nodiscard]] std::vector<Rank> neighbours(std::span<const std::string> addresses) const;

  /// Connects to the lower ranks, and accepts the higher. `segment` goes only to a process of
  /// the same user that has proved that it knows the key.
  void exchange_segments(std::span<const std::string> addresses, const base::Descriptor& segment,
                         Cookie cookie, Time deadline, const OnNeighbour& on_neighbour) const;

 private:
  class Exchange;

  const Authenticator& authenticator_;
  Rank rank_;
  std::string address_;
  base::Descriptor listener_;
};

}  // namespace oriel::drivers::shm
