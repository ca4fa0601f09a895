// The ways to time a workload. Each is collective, and takes fewer steps where steps are slow.
// A `world` is a `Group`, or has its `rank`, `barrier` and `allreduce`.
#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <oriel/types.hpp>
#include <utility>
#include <vector>

#include "bench/distribution.hpp"
#include "bench/workload.hpp"

namespace oriel::bench {

using Clock = std::chrono::steady_clock;

inline constexpr std::size_t repetitions = 5;

/// The slower rank's time for `work`. Both ranks get the same answer, so they decide alike on it.
Seconds time_together(auto& world, Actors actors, auto work) {
  world.barrier();
  const auto start = Clock::now();
  if (actors == Actors::both_ranks || world.rank() == origin) work();
  std::array ticks{static_cast<Word>((Clock::now() - start).count())};
  world.barrier();
  world.allreduce(ticks, Reduction::max);
  return Clock::duration(ticks.front());
}

/// A step's mean time in the best of five runs, each of enough steps to last `shortest_run`.
Seconds best_step_time(auto& world, auto workload, Seconds shortest_run) {
  const auto run = [&](std::size_t steps) {
    return time_together(world, workload.actors, [&] {
      for (std::size_t i = 0; i < steps; ++i) workload.step();
    });
  };

  std::size_t steps = 1;
  while (run(steps) < shortest_run) steps *= 2;
  Seconds best = Seconds::max();
  for (std::size_t i = 0; i < repetitions; ++i) best = std::min(best, run(steps));
  return best / steps;
}

/// The time of every step, with one reading of the clock, in a run that lasts `shortest_run` or has
/// a million steps. The shorter runs before it are the warm-up. Only the origin's result counts.
Distribution each_step_time(auto& world, auto workload, Seconds shortest_run) {
  constexpr std::size_t most_steps = 1 << 20;
  std::vector<Seconds> samples(1);
  const auto run = [&] {
    auto start = Clock::now();
    for (Seconds& sample : samples) {
      workload.step();
      const auto end = Clock::now();
      sample = end - std::exchange(start, end);
    }
  };

  while (time_together(world, workload.actors, run) < shortest_run && samples.size() < most_steps) {
    samples.resize(2 * samples.size());
  }
  return Distribution(std::move(samples));
}

/// The median of five steps, each begun 10 ms into 200 ms for which the target computes and calls
/// nothing. Only the origin's result counts.
Seconds busy_target_step_time(auto& world, auto workload) {
  const std::chrono::milliseconds computation(world.rank() == target ? 200 : 10);
  std::vector<Seconds> samples(repetitions);
  for (Seconds& sample : samples) {
    world.barrier();
    for (const auto end = Clock::now() + computation; Clock::now() < end;) continue;
    if (world.rank() == origin) {
      const auto start = Clock::now();
      workload.step();
      sample = Clock::now() - start;
    }
    world.barrier();
  }
  return Distribution(std::move(samples)).median();
}

}  // namespace oriel::bench
