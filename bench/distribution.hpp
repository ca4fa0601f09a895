// The percentiles of a set of measured times.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <utility>
#include <vector>

namespace oriel::bench {

using Seconds = std::chrono::duration<double>;
using Microseconds = std::chrono::duration<double, std::micro>;

class Distribution {
 public:
  /// Needs at least one sample.
  explicit Distribution(std::vector<Seconds> samples) : sorted_(std::move(samples)) {
    std::ranges::sort(sorted_);
  }

  [[nodiscard]] std::size_t size() const noexcept { return sorted_.size(); }
  [[nodiscard]] Seconds median() const { return sorted_[size() / 2]; }

  /// The time that one sample in `one_in` exceeds: 100 gives p99. Nothing, if there are too few
  /// samples to tell.
  [[nodiscard]] std::optional<Seconds> tail(std::size_t one_in) const {
    if (size() < one_in) return std::nullopt;
    return sorted_[size() - 1 - size() / one_in];
  }

 private:
  std::vector<Seconds> sorted_;
};

}  // namespace oriel::bench
