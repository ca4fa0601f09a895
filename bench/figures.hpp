// The headline figures: one number each, by which Oriel is compared with MPI libraries.
#pragma once

#include <array>
#include <cstddef>
#include <string_view>
#include <utility>

#include "bench/fixture.hpp"
#include "bench/sampling.hpp"
#include "bench/workloads.hpp"

namespace oriel::bench {

struct Figure {
  std::string_view name;   ///< For scripts.
  std::string_view label;  ///< For people.
  std::string_view unit;
  double (*measure)(Fixture&);  ///< Collective.
};

template <class Step>
double microseconds(Fixture& fixture, Workload<Step> workload) {
  return Microseconds(best_step_time(fixture.world, std::move(workload))).count();
}

template <class Step>
double millions_per_second(Fixture& fixture, std::size_t operations, Workload<Step> workload) {
  return static_cast<double>(operations) / microseconds(fixture, std::move(workload));
}

template <class Step>
double gigabytes_per_second(Fixture& fixture, std::size_t bytes, Workload<Step> workload) {
  return millions_per_second(fixture, bytes, std::move(workload)) / 1000;
}

namespace figures {

inline constexpr Figure put_flush{
    "put_flush_us", "put + flush", "us",
    [](Fixture& fixture) { return microseconds(fixture, workloads::put(fixture, sizeof(Word))); }};

inline constexpr Figure get_flush{
    "get_flush_us", "get + flush", "us",
    [](Fixture& fixture) { return microseconds(fixture, workloads::get(fixture, sizeof(Word))); }};

inline constexpr Figure fetch_add_flush{
    "fetch_add_flush_us", "fetch-add + flush", "us",
    [](Fixture& fixture) { return microseconds(fixture, workloads::fetch_add(fixture)); }};

inline constexpr Figure put_rate{
    "put_rate_M_per_s", "8-byte puts", "M/s", [](Fixture& fixture) {
      return millions_per_second(fixture, batch, workloads::put(fixture, sizeof(Word), batch));
    }};

inline constexpr Figure put_bandwidth{
    "put_1MiB_GB_per_s", "1 MiB put + flush", "GB/s", [](Fixture& fixture) {
      return gigabytes_per_second(fixture, mebibyte, workloads::put(fixture, mebibyte));
    }};

inline constexpr Figure accumulate_bandwidth{
    "accumulate_GB_per_s", "sum of 8,192 doubles + flush", "GB/s", [](Fixture& fixture) {
      return gigabytes_per_second(fixture, sizeof(Pages::doubles), workloads::accumulate(fixture));
    }};

inline constexpr Figure lock_put_unlock{
    "lock_put_unlock_us", "lock + put + unlock", "us",
    [](Fixture& fixture) { return microseconds(fixture, workloads::lock_put_unlock(fixture)); }};

inline constexpr Figure round_trip{
    "send_round_trip_us", "message round trip", "us", [](Fixture& fixture) {
      return microseconds(fixture, workloads::round_trip(fixture, sizeof(Word)));
    }};

inline constexpr Figure message_rate{
    "send_rate_M_per_s", "8-byte messages", "M/s", [](Fixture& fixture) {
      return millions_per_second(fixture, batch, workloads::messages(fixture, sizeof(Word), batch));
    }};

inline constexpr Figure deep_match{
    "deep_match_us", "a message, 16,384 receives posted", "us", [](Fixture& fixture) {
      constexpr std::size_t depth = 16384;
      auto workload = workloads::messages(fixture, sizeof(Word), depth, workloads::Order::reversed);
      return microseconds(fixture, std::move(workload)) / depth;
    }};

inline constexpr Figure busy_target{
    "busy_target_us", "lock + put + unlock, target computing", "us", [](Fixture& fixture) {
      const auto time = busy_target_step_time(fixture.world, workloads::lock_put_unlock(fixture));
      return Microseconds(time).count();
    }};

/// In the order of `--plain`. Scripts rely on it, and on the names.
inline constexpr std::array all{
    put_flush,       get_flush,  fetch_add_flush, put_rate,   put_bandwidth, accumulate_bandwidth,
    lock_put_unlock, round_trip, message_rate,    deep_match, busy_target};

}  // namespace figures
}  // namespace oriel::bench
