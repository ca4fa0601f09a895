// A number that counts how often it is compared, and so shows the work that a search does.
#pragma once

#include <compare>
#include <cstddef>
#include <cstdint>

namespace oriel::test {

struct CountedNumber {
  static inline std::size_t comparisons = 0;

  std::strong_ordering operator<=>(const CountedNumber& other) const noexcept {
    ++comparisons;
    return value <=> other.value;
  }
  bool operator==(const CountedNumber& other) const noexcept { return std::is_eq(*this <=> other); }
  CountedNumber operator+(CountedNumber other) const noexcept { return {value + other.value}; }
  CountedNumber operator-(CountedNumber other) const noexcept { return {value - other.value}; }

  std::uint64_t value = 0;
};

}  // namespace oriel::test
