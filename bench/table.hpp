// The benchmark's tables for people. Both are collective, and print each row once it is measured.
#pragma once

#include "bench/fixture.hpp"

namespace oriel::bench {

/// Latency percentiles and rates, in about 2 seconds.
void print_brief_table(Fixture& fixture);

/// Adds size sweeps and the hard cases, in 10 to 15 seconds. Needs a window of `largest_transfer`.
void print_full_table(Fixture& fixture);

}  // namespace oriel::bench
