// Chooses the cores that ranks are pinned to.
#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace oriel::cli {

/// Expands a list such as `0,2-5`, keeping its order and its repeats. Throws `Failure` if it is
/// malformed or names a core outside `allowed`.
std::vector<int> parse_cores(std::string_view list, std::span<const int> allowed);

/// A core for each rank, or none if there are too few: the scheduler places ranks that must share
/// cores better than pinning does.
std::vector<int> default_cores(int ranks, std::span<const int> allowed);

}  // namespace oriel::cli
