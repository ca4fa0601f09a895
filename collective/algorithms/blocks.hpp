// Divides a buffer into blocks, most often one for each rank.
#pragma once

#include <algorithm>

#include "collective/algorithms/schedule.hpp"

namespace oriel::collective {

/// Its table is in the schedule's scratch memory, and is only for planning.
class Blocks {
 public:
  /// `size_of(i)` gives each block's bytes, and is called once for each, in order.
  template <class SizeOf>
  Blocks(Schedule& schedule, int count, SizeOf size_of)
      : offsets_(schedule.table<std::size_t>(count + 1)) {
    offsets_[0] = 0;
    for (int i = 0; i < count; ++i) offsets_[i + 1] = offsets_[i] + size_of(i);
  }
  /// Blocks of whole elements, whose sizes differ by at most one.
  static Blocks split(Schedule& schedule, int count, std::size_t bytes, std::size_t element_size) {
    const std::size_t each = bytes / element_size / count;
    const std::size_t longer = bytes / element_size % count;
    return {schedule, count, [=](std::size_t i) { return (each + (i < longer)) * element_size; }};
  }

  [[nodiscard]] int count() const noexcept { return static_cast<int>(offsets_.size()) - 1; }
  [[nodiscard]] std::size_t total() const noexcept { return offsets_.back(); }
  [[nodiscard]] std::size_t size(int i) const noexcept { return size(i, i + 1); }
  [[nodiscard]] std::size_t size(int first, int end) const noexcept {
    return offsets_[end] - offsets_[first];
  }
  template <class Byte>
  [[nodiscard]] std::span<Byte> at(std::span<Byte> buffer, int i) const noexcept {
    return range(buffer, i, i + 1);
  }
  template <class Byte>
  [[nodiscard]] std::span<Byte> range(std::span<Byte> buffer, int first, int end) const noexcept {
    return buffer.subspan(offsets_[first], size(first, end));
  }

 private:
  std::span<std::size_t> offsets_;
};

}  // namespace oriel::collective
