// All that inline code knows about the library's state. Not for programs to use.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <oriel/types.hpp>

namespace oriel::detail {

/// In place of a target: all that the epoch has touched.
inline constexpr Rank every_rank = std::numeric_limits<Rank>::min();

// The namespace is in the name of each exported call that takes an epoch, so a program built for
// another version of these structs fails to link.
inline namespace mapped_v1 {

/// One target, as one epoch may reach it with loads and stores.
struct MappedTarget {
  /// 0 unless the part is mapped here, its lock is held, and nothing is still on its way to it.
  /// Stored last, with release order.
  std::atomic<std::size_t> bytes = 0;
  std::atomic<std::byte*> base = nullptr;
  std::atomic<std::uint32_t> unit = 0;
  /// Whether other hosts reach the part through this rank's engine, which waiting must then poll.
  std::atomic<bool> needs_polling = false;
  std::atomic<const void*> atomics = nullptr;  // opaque
};

/// It is reused for later epochs, and lasts as long as the node.
struct MappedEpoch {
  std::atomic<std::uint32_t> serial = 0;
  /// How many of the touched targets need more than a memory fence to flush.
  std::atomic<std::uint32_t> slow_targets = 0;
  std::size_t ranks = 0;  // this and the next never change
  MappedTarget* targets = nullptr;
};

/// Names one epoch and a target. `serial` tells a stale name from a live one.
struct EpochName {
  MappedEpoch* state = nullptr;
  std::uint32_t serial = 0;
  Rank rank = every_rank;
};

}  // namespace mapped_v1

inline const MappedTarget* mapped_target(EpochName name) noexcept {
  if (name.state == nullptr || static_cast<std::size_t>(name.rank) >= name.state->ranks) {
    return nullptr;
  }
  return name.state->targets + name.rank;
}

/// Read last, it shows that all that was read before belongs to the named epoch.
inline bool is_current(EpochName name) noexcept {
  return name.state->serial.load(std::memory_order_relaxed) == name.serial;
}

/// Where `bytes` at `index` lie, or null if the library must see to the access.
[[gnu::always_inline]] inline std::byte* mapped_address(EpochName name, std::size_t index,
                                                        std::size_t bytes) noexcept {
  const MappedTarget* target = mapped_target(name);
  if (target == nullptr) return nullptr;
  const std::size_t size = target->bytes.load(std::memory_order_acquire);
  std::byte* base = target->base.load(std::memory_order_acquire);
  const std::size_t unit = target->unit.load(std::memory_order_acquire);
  std::size_t offset = 0;
  if (__builtin_mul_overflow(index, unit, &offset) || offset >= size || bytes > size - offset ||
      !is_current(name)) {
    return nullptr;
  }
  return base + offset;
}

/// Whether every operation that the name covers was complete when it returned.
[[gnu::always_inline]] inline bool is_all_mapped(EpochName name) noexcept {
  if (const MappedTarget* target = mapped_target(name)) {
    return target->bytes.load(std::memory_order_acquire) != 0 &&
           !target->needs_polling.load(std::memory_order_acquire) && is_current(name);
  }
  return name.state != nullptr && name.rank == every_rank &&
         name.state->slow_targets.load(std::memory_order_acquire) == 0 && is_current(name);
}

}  // namespace oriel::detail
