// Google Benchmark's usual `main`, unless this is the far side of one of the benchmarks.
#include <benchmark/benchmark.h>

#include "bench/suites/far_side.hpp"

int main(int count, char** words) {  // NOLINT(bugprone-exception-escape): it should end loudly
  using oriel::dataplane::FarSide;
  if (count == 5 && words[1] == FarSide::flag) return FarSide::run({words + 2, 3});
  benchmark::Initialize(&count, words);
  if (benchmark::ReportUnrecognizedArguments(count, words)) return EXIT_FAILURE;
  benchmark::RunSpecifiedBenchmarks();
}
