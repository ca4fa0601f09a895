// A ring of slots into which a peer RDMA-writes small frames, and which this rank polls.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "base/basics.hpp"

namespace oriel::pools {

/// A frame is aligned to the end of its slot, and its last byte is never zero. On a device that
/// places a write's bytes in order, the whole frame has arrived once that byte is set.
class EagerRing {
 public:
  static constexpr std::size_t slot_count = 64;
  static constexpr std::size_t slot_size = 256;

  /// The offset in the ring at which frame `number` starts.
  static constexpr std::size_t offset_of(std::uint32_t number, std::size_t size) noexcept {
    return (number % slot_count + 1) * slot_size - size;
  }

  [[nodiscard]] bool holds(std::uint32_t number) const noexcept {
    return slots_[number % slot_count].last.load(std::memory_order_acquire) != 0;
  }
  [[nodiscard]] Bytes slot(std::uint32_t number) const noexcept {
    return std::as_bytes(std::span(&slots_[number % slot_count], 1));
  }
  /// Must be called before the peer is told that the slot is free.
  void release(std::uint32_t number) noexcept {
    slots_[number % slot_count].last.store(0, std::memory_order_release);
  }
  void clear() noexcept {
    for (std::uint32_t number = 0; number < slot_count; ++number) release(number);
  }

 private:
  struct alignas(64) Slot {
    std::array<std::byte, slot_size - 1> bytes;
    std::atomic<std::uint8_t> last;
  };

  std::array<Slot, slot_count> slots_{};
};

}  // namespace oriel::pools
