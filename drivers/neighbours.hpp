// What windows need in order to share memory with neighbours: the job's other ranks on this host.
#pragma once

#include <cstdint>
#include <optional>
#include <oriel/types.hpp>

#include "base/basics.hpp"
#include "base/descriptor.hpp"

namespace oriel::drivers {

/// Numbers the job's ranks on one host, from 0, in the order of their ranks.
using Slot = std::uint32_t;
inline constexpr Slot most_neighbours = 256;

/// No call blocks. Ranks are the job's.
class Neighbours {
 public:
  virtual ~Neighbours() = default;

  /// Nothing for a rank that shares no memory with this one. This rank has a slot too.
  [[nodiscard]] virtual std::optional<Slot> slot_of(Rank rank) const noexcept = 0;

  /// Sends a duplicate of `segment`, which may be empty, to a neighbour. Gives `would_block` or
  /// `peer_lost` if it could not.
  virtual Errc offer(Slot to, std::uint64_t key, const base::Descriptor& segment) = 0;
  /// Takes what a neighbour offered under `key`. Gives `would_block` or `peer_lost` if it could
  /// not.
  virtual Errc collect(Slot from, std::uint64_t key, base::Descriptor& segment) = 0;

  // Any thread may call these two, without the engine's lock.

  /// Whether the neighbour's process has ended or left the job. A system call.
  [[nodiscard]] virtual bool is_gone(Slot slot) const noexcept = 0;
  /// Rings the neighbour's doorbell.
  virtual void wake(Slot slot) const noexcept = 0;
};

}  // namespace oriel::drivers
