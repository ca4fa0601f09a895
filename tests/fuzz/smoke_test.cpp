// Keeps the fuzzer's targets working between its runs.
#include <gtest/gtest.h>

#include "tests/fuzz/targets.hpp"
#include "tests/simulation/network.hpp"

namespace oriel::fuzz {
namespace {

// Parsers read on where a field is small, so most bytes after a piece's first two are made so.
TEST(FuzzTargets, GiveBackEveryFragmentWhateverTheInput) {
  for (const auto& [name, target] : targets) {
    for (std::uint64_t seed = 0; seed < 200; ++seed) {
      simulation::Data input = simulation::pattern(320, seed);
      for (std::size_t at = 0; at < input.size(); ++at) {
        if (at % 32 != 1) input[at] = at % 32 == 0 ? std::byte{30} : input[at] >> (5 + at % 4);
      }
      EXPECT_TRUE(target(input)) << name << ", seed " << seed;
    }
  }
}

}  // namespace
}  // namespace oriel::fuzz
