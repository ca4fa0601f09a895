// The unused ranges of an arena, in which a fit is found without a scan.
#pragma once

#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace oriel::pools {

/// Best fit. Each range is kept twice: by its start, to merge it with its neighbours, and by its
/// length, to find a fit. Every call takes time logarithmic in the number of ranges.
template <class Offset>
class FreeRanges {
 public:
  /// The start of the shortest range that has `length`, and of those the lowest.
  [[nodiscard]] std::optional<Offset> find(Offset length) const noexcept {
    const auto fit = by_length_.lower_bound({length, Offset{}});
    return fit == by_length_.end() ? std::nullopt : std::optional(fit->second);
  }
  /// Takes the front of a range that `find` has given.
  void take(Offset start, Offset length) {
    const Offset end = erase(ends_.find(start));
    if (start + length != end) insert(start + length, end);
  }
  /// The range must overlap none that is free.
  void add(Offset start, Offset length) {
    Offset end = start + length;
    if (const auto after = ends_.find(end); after != ends_.end()) end = erase(after);
    if (const auto after = ends_.lower_bound(start);
        after != ends_.begin() && std::prev(after)->second == start) {
      start = std::prev(after)->first;
      erase(std::prev(after));
    }
    insert(start, end);
  }

 private:
  void insert(Offset start, Offset end) {
    ends_.emplace(start, end);
    by_length_.emplace(end - start, start);
  }
  // Returns its end.
  Offset erase(typename std::map<Offset, Offset>::iterator range) noexcept {
    const auto [start, end] = *range;
    by_length_.erase({end - start, start});
    ends_.erase(range);
    return end;
  }

  std::map<Offset, Offset> ends_;                  // by start
  std::set<std::pair<Offset, Offset>> by_length_;  // length and start
};

}  // namespace oriel::pools
