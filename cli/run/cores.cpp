#include "cli/run/cores.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/core_list.hpp"
#include "cli/failure.hpp"

namespace oriel::cli {

std::vector<int> parse_cores(std::string_view list, std::span<const int> allowed) try {
  std::vector<int> cores;
  base::for_each_core("--cores", list, [&](int core) {
    if (std::ranges::find(allowed, core) == allowed.end()) {
      throw usage_error("--cores: core {} is not available; choose from {}", core,
                        fmt::join(allowed, ","));
    }
    cores.push_back(core);
  });
  return cores;
} catch (const Error& error) {
  throw usage_error("{}", error.what());
}

std::vector<int> default_cores(int ranks, std::span<const int> allowed) {
  if (std::cmp_greater(ranks, allowed.size())) return {};
  return {allowed.begin(), allowed.begin() + ranks};
}

}  // namespace oriel::cli
