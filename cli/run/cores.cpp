#include "cli/run/cores.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>
#include <utility>

#include "base/core_list.hpp"
#include "cli/failure.hpp"
#include "drivers/settings.hpp"

namespace oriel::cli {
namespace {

std::pair<int, int> parse_range(const base::CoreRange& range) try {
  const auto first = drivers::parse_number<unsigned>({}, range.first, 0, INT_MAX);
  return {first, drivers::parse_number<unsigned>({}, range.last, first, INT_MAX)};
} catch (const Error&) {
  throw usage_error("--cores: '{}' is not a core or a rising range; write a list like 0,2-5",
                    range.text);
}

}  // namespace

std::vector<int> parse_cores(std::string_view list, std::span<const int> allowed) {
  std::vector<int> cores;
  for (const base::CoreRange& range : base::core_ranges(list)) {
    const auto [first, last] = parse_range(range);
    for (int core = first; core <= last; ++core) {
      if (std::ranges::find(allowed, core) == allowed.end()) {
        throw usage_error("--cores: core {} is not available; choose from {}", core,
                          fmt::join(allowed, ","));
      }
      cores.push_back(core);
    }
  }
  return cores;
}

std::vector<int> default_cores(int ranks, std::span<const int> allowed) {
  if (std::cmp_greater(ranks, allowed.size())) return {};
  return {allowed.begin(), allowed.begin() + ranks};
}

}  // namespace oriel::cli
