#include "cli/cores.hpp"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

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

struct CoreRange {
  int first;
  int last;
};

CoreRange parse_range(std::string_view text) {
  const std::size_t dash = text.find('-');
  const auto first = parse_number(text.substr(0, dash));
  const auto last = dash == std::string_view::npos ? first : parse_number(text.substr(dash + 1));
  if (!first || !last || *first > *last) {
    throw Failure(
        exit_status::bad_usage,
        fmt::format("--cores: '{}' is not a core or a rising range; write a list like 0,2-5",
                    text));
  }
  return {*first, *last};
}

}  // namespace

std::vector<int> allowed_cores() {
  cpu_set_t allowed;
  checked(sched_getaffinity(0, sizeof allowed, &allowed), "cannot read the allowed cores");
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return cores;
}

std::vector<int> parse_cores(std::string_view list, std::span<const int> allowed) {
  std::vector<int> cores;
  for (std::size_t start = 0; start <= list.size();) {
    const std::size_t end = std::min(list.find(',', start), list.size());
    const auto [first, last] = parse_range(list.substr(start, end - start));
    for (int core = first; core <= last; ++core) {
      if (std::ranges::find(allowed, core) == allowed.end()) {
        throw Failure(exit_status::bad_usage,
                      fmt::format("--cores: core {} is not available; choose from {}", core,
                                  fmt::join(allowed, ",")));
      }
      cores.push_back(core);
    }
    start = end + 1;
  }
  return cores;
}

std::vector<int> default_cores(int ranks, std::span<const int> allowed) {
  if (std::cmp_greater(ranks, allowed.size())) return {};
  return {allowed.begin(), allowed.begin() + ranks};
}

}  // namespace oriel::cli
