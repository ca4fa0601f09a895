// How the ranks on one host connect, authenticate each other, and come to share a segment.
#pragma once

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
  /// What a rank holds once it has met its neighbours.
  struct Host {
    base::Descriptor segment;
    /// This rank's end of its socket. No other process holds it, so it closes when this one ends.
    base::Descriptor inbox;
    /// By slot, the other end of each rank's socket. All ranks hold it, and may write to it.
    std::vector<base::Descriptor> sockets;
    std::vector<Cookie> cookies;  ///< By slot.
  };

  /// `authenticator` must outlive it.
  ShmBootstrap(const Authenticator& authenticator, Rank rank);

  [[nodiscard]] Rank rank() const noexcept { return rank_; }
  /// One word that tells the other ranks where this one is.
  [[nodiscard]] const std::string& address() const noexcept { return address_; }
  /// The ranks within reach, this one included, given all their addresses: those on the same kernel
  /// and in the same network namespace.
  [[nodiscard]] std::vector<Rank> neighbours(std::span<const std::string> addresses) const;

  /// Waits for all neighbours. The first of them gives the `segment`, and the others an empty one.
  /// It goes only to a process of the same user that has proved that it knows the key.
  [[nodiscard]] Host meet_neighbours(std::span<const std::string> addresses,
                                     base::Descriptor segment, Cookie cookie, Time deadline) const;

 private:
  class Exchange;

  const Authenticator& authenticator_;
  Rank rank_;
  std::string address_;
  base::Descriptor listener_;
};

}  // namespace oriel::drivers::shm
