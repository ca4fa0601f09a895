// The headline figures: one number each, by which Oriel is compared with MPI libraries.
#pragma once

#include <algorithm>
#include <array>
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

template <class Fixture, class Step>
double microseconds(Fixture& fixture, Workload<Step> workload) {
  return Microseconds(best_step_time(fixture.world, std::move(workload))).count();
}

template <class Fixture, class Step>
double millions_per_second(Fixture& fixture, std::size_t operations, Workload<Step> workload) {
  return static_cast<double>(operations) / microseconds(fixture, std::move(workload));
}

template <class Fixture, class Step>
double gigabytes_per_second(Fixture& fixture, std::size_t bytes, Workload<Step> workload) {
  return millions_per_second(fixture, bytes, std::move(workload)) / 1000;
}

namespace figures {

template <class Fixture>
inline constexpr Figure<Fixture> put_flush{
    "put_flush_us", "put + flush", "us",
    [](Fixture& fixture) { return microseconds(fixture, put(fixture, sizeof(Word))); }};

template <class Fixture>
inline constexpr Figure<Fixture> get_flush{
    "get_flush_us", "get + flush", "us",
    [](Fixture& fixture) { return microseconds(fixture, get(fixture, sizeof(Word))); }};

template <class Fixture>
inline constexpr Figure<Fixture> fetch_add_flush{
    "fetch_add_flush_us", "fetch-add + flush", "us",
    [](Fixture& fixture) { return microseconds(fixture, fetch_add(fixture)); }};

template <class Fixture>
inline constexpr Figure<Fixture> put_rate{
    "put_rate_M_per_s", "8-byte puts", "M/s", [](Fixture& fixture) {
      return millions_per_second(fixture, batch, put(fixture, sizeof(Word), batch));
    }};

template <class Fixture>
inline constexpr Figure<Fixture> put_bandwidth{
    "put_1MiB_GB_per_s", "1 MiB put + flush", "GB/s", [](Fixture& fixture) {
      return gigabytes_per_second(fixture, mebibyte, put(fixture, mebibyte));
    }};

template <class Fixture>
inline constexpr Figure<Fixture> accumulate_bandwidth{
    "accumulate_GB_per_s", "sum of 8,192 doubles + flush", "GB/s", [](Fixture& fixture) {
      return gigabytes_per_second(fixture, sizeof(Pages::doubles), accumulate(fixture));
    }};

template <class Fixture>
inline constexpr Figure<Fixture> locked_put{
    "lock_put_unlock_us", "lock + put + unlock", "us",
    [](Fixture& fixture) { return microseconds(fixture, lock_put_unlock(fixture)); }};

template <class Fixture>
inline constexpr Figure<Fixture> message_round_trip{
    "send_round_trip_us", "message round trip", "us",
    [](Fixture& fixture) { return microseconds(fixture, round_trip(fixture, sizeof(Word))); }};

template <class Fixture>
inline constexpr Figure<Fixture> message_rate{
    "send_rate_M_per_s", "8-byte messages", "M/s", [](Fixture& fixture) {
      return millions_per_second(fixture, batch, messages(fixture, sizeof(Word), batch));
    }};

template <class Fixture>
inline constexpr Figure<Fixture> deep_match{
    "deep_match_us", "a message, 16,384 receives posted", "us", [](Fixture& fixture) {
      constexpr std::size_t depth = 16384;
      auto workload = messages(fixture, sizeof(Word), depth, Order::reversed);
      return microseconds(fixture, std::move(workload)) / depth;
    }};

template <class Fixture>
inline constexpr Figure<Fixture> busy_target{
    "busy_target_us", "lock + put + unlock, target computing", "us", [](Fixture& fixture) {
      const auto time = busy_target_step_time(fixture.world, lock_put_unlock(fixture));
      return Microseconds(time).count();
    }};

}  // namespace figures

/// Prints `name value` lines on the origin. Scripts rely on the names and their order.
template <class Fixture>
void print_plain(Fixture& fixture) {
  using namespace figures;
  for (const Figure<Fixture>& figure :
       {put_flush<Fixture>, get_flush<Fixture>, fetch_add_flush<Fixture>, put_rate<Fixture>,
        put_bandwidth<Fixture>, accumulate_bandwidth<Fixture>, locked_put<Fixture>,
        message_round_trip<Fixture>, message_rate<Fixture>, deep_match<Fixture>,
        busy_target<Fixture>}) {
    const double value = figure.measure(fixture);
    if (fixture.world.rank() == origin) std::printf("%s %.4g\n", figure.name, value);
    std::fflush(stdout);
  }
}

/// The same for latency and bandwidth at each size, with `@BYTES` after each name.
template <class Fixture>
void print_plain_sizes(Fixture& fixture) {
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
