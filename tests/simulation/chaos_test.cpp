// ORIEL_SEEDS=FIRST-LAST chooses the seeds, and ORIEL_SEEDS=N-N replays one.
#include "tests/simulation/chaos.hpp"

#include <gtest/gtest.h>

#include "drivers/settings.hpp"

namespace oriel::simulation {
namespace {

TEST(Chaos, EveryCheckHoldsForEverySeed) {
  const char* chosen = std::getenv("ORIEL_SEEDS");  // NOLINT(concurrency-mt-unsafe)
  const auto [first, last] = drivers::split(chosen != nullptr ? chosen : "1-500", '-');
  const auto number = [](std::string_view text) {
    return drivers::parse_number<std::uint64_t>("a seed in ORIEL_SEEDS", text, 0, 1ULL << 63);
  };
  std::uint64_t frames = 0;
  std::uint64_t kills = 0;
  int failures = 0;
  for (std::uint64_t seed = number(first); seed <= number(last) && failures < 10; ++seed) {
    const Verdict verdict = run_chaos(seed);
    EXPECT_EQ(verdict.violation, "") << "seed " << seed;
    failures += verdict.violation.empty() ? 0 : 1;
    frames += verdict.frames;
    kills += verdict.has_killed ? 1 : 0;
  }
  std::cout << frames << " frames, " << kills << " kills\n";
  EXPECT_GT(frames, 0U);
}

TEST(Chaos, ASeedReplaysEveryFrame) {
  for (std::uint64_t seed = 1; seed <= 20; ++seed) {
    const std::uint64_t trace = run_chaos(seed).trace;
    EXPECT_NE(run_chaos(seed + 1).trace, trace);
    EXPECT_EQ(run_chaos(seed).trace, trace) << "seed " << seed;
  }
}

}  // namespace
}  // namespace oriel::simulation
