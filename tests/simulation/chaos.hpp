// A random job on a hostile network, all of it drawn from one seed, and what must hold there.
#pragma once

#include <cstdint>
#include <string>

namespace oriel::simulation {

struct Verdict {
  std::string violation;    ///< The check's name and what it saw, or empty.
  std::uint64_t trace = 0;  ///< A digest of every frame and its time.
  std::uint64_t frames = 0;
  bool has_killed = false;
};

Verdict run_chaos(std::uint64_t seed);

}  // namespace oriel::simulation
