// A set of message or record numbers, which costs memory only for its gaps.
#pragma once

#include <algorithm>
#include <boost/container/map.hpp>
#include <cstdint>

namespace oriel::recovery {

using Number = std::uint64_t;

class NumberSet {
 public:
  /// From each run's first number to the one after its last.
  [[nodiscard]] const boost::container::map<Number, Number>& runs() const noexcept { return runs_; }

  /// The least number that the set lacks, from `from` on.
  [[nodiscard]] Number next_missing(Number from) const noexcept {
    const auto after = runs_.upper_bound(from);
    return after == runs_.begin() ? from : std::max(from, std::prev(after)->second);
  }
  [[nodiscard]] bool contains(Number number) const noexcept {
    return next_missing(number) != number;
  }

  void add(Number number) {
    const bool is_next = !runs_.empty() && runs_.begin()->second == number && runs_.size() == 1;
    is_next ? void(++runs_.begin()->second) : add(number, number + 1);
  }
  [[gnu::noinline]] void add(Number first, Number end) {
    if (first >= end) return;
    auto next = runs_.upper_bound(first);
    const bool joins = next != runs_.begin() && std::prev(next)->second >= first;
    Number& reach = (joins ? std::prev(next) : runs_.emplace_hint(next, first, end))->second;
    for (; next != runs_.end() && next->first <= end; next = runs_.erase(next)) {
      end = std::max(end, next->second);
    }
    reach = std::max(reach, end);
  }

 private:
  boost::container::map<Number, Number> runs_;
};

}  // namespace oriel::recovery
