// What the benchmarks between two cores share.
//
// A virtual machine's cores move, and the time between them with them. So each iteration measures
// both sides of a comparison, one straight after the other, and `ratio` is the median of the pairs.
#pragma once

#include <benchmark/benchmark.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <map>
#include <string>
#include <vector>

#include "base/core_list.hpp"
#include "bench/suites/bare_engine.hpp"
#include "dataplane/bootstrap/cores.hpp"

namespace oriel::dataplane {

using base::allowed_cores;
using Seconds = std::chrono::duration<double>;

/// Starts `work` on a thread of its own, so that the benchmark's keeps its affinity.
auto on_core(int core, auto work) {
  return std::async(std::launch::async, [=] {
    pin(::pthread_self(), core);
    return work();
  });
}

double seconds_for(int count, auto work) {
  const Time start = Clock::now();
  for (int done = 0; done < count; ++done) work();
  return Seconds(Clock::now() - start).count() / count;
}

/// One iteration's figures, by name.
using Sample = std::map<std::string, double>;

/// Calls `take_sample` in each iteration, and reports the median of each figure as a counter.
void report_medians(benchmark::State& state, auto take_sample) {
  std::map<std::string, std::vector<double>> series;
  for ([[maybe_unused]] auto iteration : state) {
    for (const auto& [name, figure] : take_sample()) series[name].push_back(figure);
    if (state.error_occurred()) return;
  }
  for (auto& [name, figures] : series) {
    std::ranges::sort(figures);
    state.counters[name] = figures[figures.size() / 2];
  }
}

inline constexpr int trips = 5000;

/// Bounces a cache line off `core`, where `run(echo)` has some thread call `echo`.
double time_bare_trips(int core, auto run) {
  alignas(128) static std::atomic<int> ping;
  alignas(128) static std::atomic<int> pong;
  ping = pong = -1;
  const auto echoing = on_core(core, [&run] {
    run([] {
      for (int trip = 0; trip <= trips; ++trip) {
        while (ping.load(std::memory_order_acquire) != trip) {
        }
        pong.store(trip, std::memory_order_release);
      }
    });
  });
  int trip = 0;
  const auto bounce = [&trip] {
    ping.store(trip, std::memory_order_release);
    while (pong.load(std::memory_order_acquire) != trip) {
    }
    ++trip;
  };
  bounce();
  return seconds_for(trips, bounce);
}

/// Compares a `command` with a bare trip's time. The commands are the iteration's manual time.
Sample compare_with_bare_trip(benchmark::State& state, double bare, int warm_ups, auto command) {
  seconds_for(warm_ups, command);
  const double seconds = seconds_for(trips, command);
  state.SetIterationTime(seconds * trips);
  return {{"bare_ns", bare * 1e9}, {"command_ns", seconds * 1e9}, {"ratio", seconds / bare}};
}

}  // namespace oriel::dataplane
