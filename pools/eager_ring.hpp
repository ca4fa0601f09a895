// Eager-RDMA fragments: slots that a peer's device writes, and this rank polls.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "base/basics.hpp"

namespace oriel::pools {

/// A frame is written so that it ends with its slot, and its last byte is never zero. On a device
/// that places a write's bytes in order, all of it is there once that byte shows.
class EagerRing {
 public:
  static constexpr std::size_t slot_count = 64;
  static constexpr std::size_t slot_size = 256;

  /// Where in a ring frame `number` starts.
  static constexpr std::size_t offset_of(std::uint32_t number, std::size_t size) noexcept {
    return (number % slot_count + 1) * slot_size - size;
  }

  [[nodiscard]] bool holds(std::uint32_t number) const noexcept {
    return slots_[number % slot_count].last.load(std::memory_order_acquire) != 0;
  }
  [[nodiscard]] Bytes slot(std::uint32_t number) const noexcept {
    return std::as_bytes(std::span(&slots_[number % slot_count], 1));
  }
  /// Before the peer hears that the slot is free.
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
