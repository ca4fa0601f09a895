// What a run of the benchmark measures, and for how long.
#pragma once

#include <chrono>
#include <string>
#include <vector>

#include "bench/workload.hpp"

namespace oriel::bench {

struct Settings {
  Flavour flavour = Flavour::allocated;
  /// Measures latency and bandwidth at each size of transfer, in place of the figures.
  bool sizes = false;
  /// Measures only the figures whose names contain one of these. Empty means all.
  std::vector<std::string> only;
  /// Multiplies the length of each figure's transfer, unless that is one word.
  double scale = 1;
  /// The least time that one sample lasts.
  std::chrono::milliseconds sample_time{20};
};

}  // namespace oriel::bench
