// libFuzzer's entry point, for scripts/fuzz.
#include <cstdlib>

#include "tests/fuzz/targets.hpp"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses this name
extern "C" int LLVMFuzzerTestOneInput(const std::byte* input, std::size_t size) {
  static const auto target =
      oriel::fuzz::targets.at(std::getenv("ORIEL_FUZZ_TARGET"));  // NOLINT(concurrency-mt-unsafe)
  if (!target({input, size})) std::abort();
  return 0;
}
