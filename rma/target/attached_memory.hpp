// The memory that is attached to a dynamic window.
#pragma once

#include <cstdint>
#include <iterator>
#include <map>

#include "base/basics.hpp"

namespace oriel::rma {

/// A call takes logarithmic time, and a step more for each further region that an access spans. No
/// two regions share an offset, and none shares a byte with another, which would give that byte two
/// names.
class AttachedMemory {
 public:
  /// `memory` is not empty, and `offset` plus its size does not wrap. False if it overlaps another.
  bool attach(std::uint64_t offset, MutableBytes memory) {
    const std::uint64_t address = address_of(memory);
    if (overlaps(by_offset_, offset, memory.size()) ||
        overlaps(by_address_, address, memory.size())) {
      return false;
    }
    by_offset_.emplace(offset, memory);
    by_address_.emplace(address, memory);
    return true;
  }

  /// False if no region starts there.
  bool detach(std::uint64_t offset) noexcept {
    const auto found = by_offset_.find(offset);
    if (found == by_offset_.end()) return false;
    by_address_.erase(address_of(found->second));
    by_offset_.erase(found);
    last_run_ = {};
    return true;
  }

  /// Where the bytes lie, or null unless one region holds them all, or several that follow each
  /// other both in offsets and in memory.
  [[nodiscard]] std::byte* find(std::uint64_t offset, std::uint64_t size) noexcept {
    if (offset == last_offset_ && size == last_run_.size() && size != 0) return last_run_.data();
    auto next = by_offset_.upper_bound(offset);
    if (next == by_offset_.begin()) return nullptr;
    const auto& [start, memory] = *std::prev(next);
    const std::uint64_t within = offset - start;
    if (within > memory.size()) return nullptr;
    for (std::uint64_t held = memory.size(); size > held - within;
         held += (next++)->second.size()) {
      if (next == by_offset_.end() || next->first != start + held ||
          address_of(next->second) != address_of(memory) + held) {
        return nullptr;
      }
    }
    last_offset_ = offset;
    last_run_ = {memory.data() + within, size};
    return last_run_.data();
  }

 private:
  using Map = std::map<std::uint64_t, MutableBytes>;

  static std::uint64_t address_of(MutableBytes memory) noexcept {
    return reinterpret_cast<std::uintptr_t>(memory.data());
  }
  static bool overlaps(const Map& map, std::uint64_t start, std::uint64_t size) noexcept {
    const auto after = map.lower_bound(start + size);
    if (after == map.begin()) return false;
    const auto& [last_start, memory] = *std::prev(after);
    return last_start + memory.size() > start;
  }

  Map by_offset_;
  Map by_address_;
  // What was found last, since each piece of a long access asks for the whole of it.
  std::uint64_t last_offset_ = 0;
  MutableBytes last_run_;
};

}  // namespace oriel::rma
