// What the benchmarks between two cores share.
//
// A virtual machine's cores move, and the time between them with them. So each iteration measures
// both sides of a comparison, one straight after the other, and `ratio` is the median of the pairs.
#pragma once

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "base/core_list.hpp"
#include "bench/suites/bare_engine.hpp"
#include "dataplane/bootstrap/cores.hpp"

namespace oriel::dataplane {

using base::allowed_cores;
using Seconds = std::chrono::duration<double>;

/// Starts `work` on a thread of its own, so that the benchmark's keeps its affinity.
template <class Work>
auto on_core(int core, Work work) {
  return std::async(std::launch::async, [=] {
    pin(::pthread_self(), core);
    return work();
  });
}

template <class Work>
double seconds_for(int count, Work work) {
  const Time start = Clock::now();
  for (int done = 0; done < count; ++done) work();
  return Seconds(Clock::now() - start).count() / count;
}

inline double median(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

inline constexpr int trips = 5000;

/// Bounces a cache line off `core`, where `run(echo)` has some thread call `echo`.
template <class Run>
double time_bare_trips(int core, Run run) {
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

}  // namespace oriel::dataplane
