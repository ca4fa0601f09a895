#include "cli/run/cores.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "base/core_list.hpp"
#include "cli/failure.hpp"

namespace oriel::cli {
namespace {

std::optional<int> parse_number(std::string_view text) {
  const char* const end = text.data() + text.size();
  int number = 0;
  const auto [stop, error] = std::from_chars(text.data(), end, number);
  if (error != std::errc{} || stop != end || text.starts_with('-')) return std::nullopt;
  return number;
}

std::pair<int, int> parse_range(const base::CoreRange& range) {
  const auto first = parse_number(range.first);
  const auto last = parse_number(range.last);
  if (!first || !last || *first > *last) {
    throw usage_error("--cores: '{}' is not a core or a rising range; write a list like 0,2-5",
                      range.text);
  }
  return {*first, *last};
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
