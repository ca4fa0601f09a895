// The fixed block of memory that serves allocations while the heap is full.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <new>
#include <utility>

namespace oriel::base {

/// A bump allocator with a free list for each power of two. It resets when every block has been
/// returned. It is not thread-safe.
class Reserve {
 public:
  static constexpr std::size_t capacity = std::size_t{2} << 20;

  /// Aligned to its size, or to 4 KiB if that is less. Null if it would take more than an eighth of
  /// what is left, so that large requests cannot starve the small ones that follow.
  [[nodiscard]] void* take(std::size_t size) noexcept {
    if (size > capacity) return nullptr;
    size = std::bit_ceil(std::max(size, least_block));
    const auto order = static_cast<std::uint8_t>(std::countr_zero(size));
    if (free_[order] != nullptr) {
      ++taken_;
      return std::exchange(free_[order], free_[order]->next);
    }
    const std::size_t alignment = std::min(size, largest_alignment);
    const std::size_t start = (used_ + alignment - 1) / alignment * alignment;
    if (size > (capacity - start) / 8) return nullptr;
    ++taken_;
    used_ = start + size;
    orders_[start / least_block] = order;
    return &bytes_[start];
  }

  [[nodiscard]] bool holds(const void* block) const noexcept { return offset_of(block) < capacity; }

  void give_back(void* block) noexcept {
    FreeBlock*& first = free_[orders_[offset_of(block) / least_block]];
    first = new (block) FreeBlock{first};
    if (--taken_ != 0) return;
    free_ = {};
    used_ = 0;
  }

 private:
  static constexpr std::size_t least_block = 64;
  static constexpr std::size_t largest_alignment = 4096;

  struct FreeBlock {
    FreeBlock* next;
  };

  [[nodiscard]] std::size_t offset_of(const void* block) const noexcept {
    return reinterpret_cast<std::uintptr_t>(block) - reinterpret_cast<std::uintptr_t>(&bytes_);
  }

  alignas(largest_alignment) std::array<std::byte, capacity> bytes_{};
  std::array<std::uint8_t, capacity / least_block> orders_{};  // log2 of the size, by the start
  std::array<FreeBlock*, std::bit_width(capacity)> free_{};    // by that order
  std::size_t used_ = 0;
  std::size_t taken_ = 0;
};

}  // namespace oriel::base
