// The headline figures: one number each, by which Oriel is compared with MPI libraries.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <utility>

#include "bench/sampling.hpp"

namespace oriel::bench {

/// `Fixture` has a `world`, and the workloads are found beside it.
template <class Fixture>
struct Figure {
  const char* name;   ///< For scripts.
  const char* label;  ///< For people.
  const char* unit;
  double (*measure)(Fixture&);  ///< Collective.
};

double microseconds(auto& fixture, auto workload) {
  return Microseconds(best_step_time(fixture.world, std::move(workload))).count();
}

double millions_per_second(auto& fixture, std::size_t operations, auto workload) {
  return static_cast<double>(operations) / microseconds(fixture, std::move(workload));
}

double gigabytes_per_second(auto& fixture, std::size_t bytes, auto workload) {
  return millions_per_second(fixture, bytes, std::move(workload)) / 1000;
}

/// Scripts rely on the names and their order.
template <class Fixture>
inline constexpr Figure<Fixture> figures[] = {
    {"put_flush_us", "put + flush", "us",
     [](Fixture& fixture) { return microseconds(fixture, put(fixture, sizeof(Word))); }},
    {"get_flush_us", "get + flush", "us",
     [](Fixture& fixture) { return microseconds(fixture, get(fixture, sizeof(Word))); }},
    {"fetch_add_flush_us", "fetch-add + flush", "us",
     [](Fixture& fixture) { return microseconds(fixture, fetch_add(fixture)); }},
    {"put_rate_M_per_s", "8-byte puts", "M/s",
     [](Fixture& fixture) {
       return millions_per_second(fixture, batch, put(fixture, sizeof(Word), batch));
     }},
    {"put_1MiB_GB_per_s", "1 MiB put + flush", "GB/s",
     [](Fixture& fixture) {
       return gigabytes_per_second(fixture, mebibyte, put(fixture, mebibyte));
     }},
    {"accumulate_GB_per_s", "sum of 8,192 doubles + flush", "GB/s",
     [](Fixture& fixture) {
       return gigabytes_per_second(fixture, sizeof(Pages::doubles), accumulate(fixture));
     }},
    {"lock_put_unlock_us", "lock + put + unlock", "us",
     [](Fixture& fixture) { return microseconds(fixture, lock_put_unlock(fixture)); }},
    {"send_round_trip_us", "message round trip", "us",
     [](Fixture& fixture) { return microseconds(fixture, round_trip(fixture, sizeof(Word))); }},
    {"send_rate_M_per_s", "8-byte messages", "M/s",
     [](Fixture& fixture) {
       return millions_per_second(fixture, batch, messages(fixture, sizeof(Word), batch));
     }},
    {"deep_match_us", "a message, 16,384 receives posted", "us",
     [](Fixture& fixture) {
       constexpr std::size_t depth = 16384;
       return microseconds(fixture, messages(fixture, sizeof(Word), depth, Order::reversed)) /
              depth;
     }},
    {"busy_target_us", "lock + put + unlock, target computing", "us", [](Fixture& fixture) {
       return Microseconds(busy_target_step_time(fixture.world, lock_put_unlock(fixture))).count();
     }}};

/// Prints `name value` lines on the origin.
template <class Fixture>
void print_plain(Fixture& fixture) {
  for (const Figure<Fixture>& figure : figures<Fixture>) {
    const double value = figure.measure(fixture);
    if (fixture.world.rank() == origin) std::printf("%s %.4g\n", figure.name, value);
    std::fflush(stdout);
  }
}

/// The same for latency and bandwidth at each size, with `@BYTES` after each name.
void print_plain_sizes(auto& fixture) {
  for (const std::size_t bytes : sweep_sizes) {
    const auto print = [&](const char* name, double value) {
      if (fixture.world.rank() == origin) std::printf("%s@%zu %.4g\n", name, bytes, value);
    };
    const std::size_t count = std::min(batch, largest_transfer / bytes);
    print("put_flush_us", microseconds(fixture, put(fixture, bytes)));
    print("put_GB_per_s", gigabytes_per_second(fixture, count * bytes, put(fixture, bytes, count)));
    print("send_round_trip_us", microseconds(fixture, round_trip(fixture, bytes)));
    print("send_GB_per_s",
          gigabytes_per_second(fixture, count * bytes, messages(fixture, bytes, count)));
  }
}

}  // namespace oriel::bench
