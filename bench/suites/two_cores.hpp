// What the benchmarks between two cores share.
//
// A virtual machine's cores move, and the time between them with them. So each iteration measures
// both sides of a comparison, one straight after the other, and `ratio` is the median of the pairs.
#pragma once

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <future>
#include <vector>

#include "dataplane/cores.hpp"
#include "dataplane/seat.hpp"

namespace oriel::dataplane {

using Seconds = std::chrono::duration<double>;

/// A job of one.
struct Seated {
  explicit Seated(const std::string& progress)
      : config(Config::from({.progress = progress, .rank = 0, .size = 1})) {}

  Config config;
  Member member{config};
  Seat seat{member, config};
};

inline std::vector<int> allowed_cores() {
  cpu_set_t allowed;
  ::sched_getaffinity(0, sizeof allowed, &allowed);
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(core, &allowed)) cores.push_back(core);
  }
  return cores;
}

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
