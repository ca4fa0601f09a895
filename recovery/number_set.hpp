// Sets of message or record numbers, which cost memory only for their gaps.
#pragma once

#include <boost/icl/interval_set.hpp>
#include <boost/icl/right_open_interval.hpp>
#include <cstdint>

namespace oriel::recovery {

using Number = std::uint64_t;
using Interval = boost::icl::right_open_interval<Number>;
using NumberSet = boost::icl::interval_set<Number, std::less, Interval>;

/// The least number from `from` on that is not in `set`.
inline Number next_missing(const NumberSet& set, Number from) noexcept {
  const auto found = set.find(from);
  return found == set.end() ? from : found->upper();
}

/// `NumberSet::add` allocates a node even when it then merges it. A receive must not allocate, so
/// this extends the preceding interval in place where that keeps the intervals apart.
inline void add_number(NumberSet& set, Number number) {
  const bool is_single = set.iterative_size() == 1;
  const auto before = is_single || number == 0 ? set.begin() : set.find(number - 1);
  if (before != set.end() && before->upper() == number &&
      (is_single || !contains(set, number + 1))) {
    const_cast<Interval&>(*before) = {before->lower(), number + 1};
  } else {
    set.add(Interval(number, number + 1));
  }
}

}  // namespace oriel::recovery
