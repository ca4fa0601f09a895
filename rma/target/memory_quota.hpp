// A cap on the heap that untrusted peers can make a server or a dataplane use for its windows.
#pragma once

#include "rma/target/target_side.hpp"
#include "transport/peers.hpp"

namespace oriel::rma {

/// Past the cap, the connections that take the most end with `out_of_memory`.
class MemoryQuota {
 public:
  /// For the peers' epochs, and the replies that wait for them.
  static constexpr std::size_t limit = std::size_t{64} << 20;

  MemoryQuota(transport::Peers& peers, TargetSide& target_side) noexcept
      : peers_(peers), target_side_(target_side) {}

  /// Calls `TargetSide::on_run`, and charges for what that may have allocated.
  bool on_run(transport::Connection& from, std::uint32_t slot, Bytes records);
  /// The heap may have grown by this much.
  void charge(std::size_t bytes) {
    if ((unchecked_ += bytes) >= limit / 16) enforce();
  }

 private:
  void enforce();

  transport::Peers& peers_;
  TargetSide& target_side_;
  std::size_t unchecked_ = 0;
};

}  // namespace oriel::rma
