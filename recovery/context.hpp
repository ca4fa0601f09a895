// Under recovery a group has the same two context numbers on all its ranks, in every incarnation.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>

namespace oriel::recovery {

/// A group's messages use an even context, and its collectives use the next one.
using Context = std::uint32_t;
inline constexpr Context world_context = 0;
inline constexpr Context control_context = 2;
inline constexpr Context context_limit = Context{1} << 31;

inline std::string name_of(Context context) {
  return fmt::format("{}{}", context % 2 != 0 ? "a collective of " : "",
                     context / 2 == 0 ? "the world" : fmt::format("group {}", context / 2 - 1));
}

}  // namespace oriel::recovery
