// Which of an epoch's targets a flush of all must visit.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <oriel/detail/window_calls.hpp>
#include <vector>

namespace oriel::rma {

/// A bit for each target and each `Reach`: set by an operation, and cleared by a flush that has
/// found the target complete. Targets go by an index that never changes, so one thread's flush can
/// clear bits while another's is half way through them.
class UnflushedTargets {
 public:
  UnflushedTargets() noexcept = default;
  explicit UnflushedTargets(std::size_t most) : words_(most / 64 + 1) {}

  void add(std::size_t index) noexcept {
    for (std::uint64_t& word : words_[index / 64]) word |= bit(index);
  }
  void remove(std::size_t index, detail::Reach reach) noexcept {
    words_[index / 64][column(reach)] &= ~bit(index);
  }
  /// The first from `index` on, or `end` if there is none before that.
  [[nodiscard]] std::size_t next(std::size_t index, std::size_t end,
                                 detail::Reach reach) const noexcept {
    for (; index < end; index += 64 - index % 64) {
      const std::uint64_t rest = words_[index / 64][column(reach)] >> index % 64;
      if (rest != 0) return std::min(index + std::countr_zero(rest), end);
    }
    return end;
  }

 private:
  static std::uint64_t bit(std::size_t index) noexcept { return std::uint64_t{1} << index % 64; }
  static std::size_t column(detail::Reach reach) noexcept {
    return reach == detail::Reach::local ? 0 : 1;
  }

  std::vector<std::array<std::uint64_t, 2>> words_;
};

}  // namespace oriel::rma
