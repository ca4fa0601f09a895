// The figures: one number for each workload, by which Oriel is compared with MPI libraries.
#pragma once

#include <cstddef>
#include <utility>
#include <vector>

#include "bench/sampling.hpp"
#include "bench/workloads.hpp"

namespace oriel::bench {

/// Where a figure stands in the table for people.
enum class Section { latency, rates, windows, messages, collectives, hard_cases };

template <class Fixture>
struct Figure {
  const char* name;   ///< For scripts. It ends in the unit: `_us`, `_M_per_s` or `_GB_per_s`.
  const char* label;  ///< For people.
  Section section;
  double (*measure)(Fixture&);  ///< Collective.
};

double microseconds(auto& fixture, auto workload) {
  return Microseconds(
             best_step_time(fixture.world, std::move(workload), fixture.settings.sample_time))
      .count();
}

double millions_per_second(auto& fixture, std::size_t operations, auto workload) {
  return static_cast<double>(operations) / microseconds(fixture, std::move(workload));
}

double gigabytes_per_second(auto& fixture, std::size_t bytes, auto workload) {
  return millions_per_second(fixture, bytes, std::move(workload)) / 1000;
}

/// One column of a matrix whose rows have 16 words.
Strided column(const auto& fixture) { return {fixture.scaled(8 * kibibyte) / sizeof(Word), 1, 16}; }
/// A tile 64 words wide, of a matrix whose rows have 512.
Strided tile(const auto& fixture) { return {fixture.scaled(kibibyte) / sizeof(Word), 64, 512}; }

/// The figures that a server and its client have too. `f` is the fixture.
template <class F>
std::vector<Figure<F>> point_to_point_figures() {
  using namespace workloads;
  using enum Section;
  return {
      {"put_flush_us", "put + flush", latency,
       [](F& f) { return microseconds(f, put(f, sizeof(Word))); }},
      {"get_flush_us", "get + flush", latency,
       [](F& f) { return microseconds(f, get(f, sizeof(Word))); }},
      {"fetch_add_flush_us", "fetch-add + flush", latency,
       [](F& f) { return microseconds(f, fetch_add(f)); }},
      {"put_rate_M_per_s", "8-byte puts", rates,
       [](F& f) { return millions_per_second(f, batch, put(f, sizeof(Word), batch)); }},
      {"put_1MiB_GB_per_s", "1 MiB put + flush", rates,
       [](F& f) {
         const std::size_t bytes = f.scaled(mebibyte);
         return gigabytes_per_second(f, bytes, put(f, bytes));
       }},
      {"accumulate_GB_per_s", "sum of 8,192 words + flush", rates,
       [](F& f) {
         const std::size_t bytes = f.scaled(64 * kibibyte);
         return gigabytes_per_second(f, bytes, accumulate(f, bytes));
       }},
      {"lock_put_unlock_us", "lock + put + unlock", latency,
       [](F& f) { return microseconds(f, lock_put_unlock(f)); }},
      {"send_round_trip_us", "message round trip", latency,
       [](F& f) { return microseconds(f, round_trip(f, sizeof(Word))); }},
      {"send_rate_M_per_s", "8-byte messages", rates,
       [](F& f) { return millions_per_second(f, batch, posted_messages(f, sizeof(Word), batch)); }},
      {"deep_match_us", "a message, 16,384 receives posted", hard_cases,
       [](F& f) {
         constexpr std::size_t depth = 16384;
         return microseconds(f, posted_messages(f, sizeof(Word), depth, Order::reversed)) / depth;
       }},
      {"busy_target_us", "lock + put + unlock, target computing", hard_cases,
       [](F& f) {
         return Microseconds(busy_target_step_time(f.world, lock_put_unlock(f))).count();
       }},

      {"compare_swap_us", "compare-and-swap + flush", windows,
       [](F& f) { return microseconds(f, compare_swap(f)); }},
      {"scattered_put_M_per_s", "8-byte puts, scattered", windows,
       [](F& f) { return millions_per_second(f, batch, scattered_puts(f)); }},
      {"scattered_get_M_per_s", "8-byte gets, scattered", windows,
       [](F& f) { return millions_per_second(f, batch, scattered_gets(f)); }},
      {"scattered_add_M_per_s", "8-byte sums, scattered", windows,
       [](F& f) { return millions_per_second(f, batch, scattered_adds(f)); }},
      {"put_4KiB_us", "4 KiB put + flush", windows,
       [](F& f) { return microseconds(f, put(f, f.scaled(4 * kibibyte))); }},
      {"put_64KiB_us", "64 KiB put + flush", windows,
       [](F& f) { return microseconds(f, put(f, f.scaled(64 * kibibyte))); }},
      {"get_1MiB_GB_per_s", "1 MiB get + flush", windows,
       [](F& f) {
         const std::size_t bytes = f.scaled(mebibyte);
         return gigabytes_per_second(f, bytes, get(f, bytes));
       }},
      {"column_put_us", "put + flush, column of 1,024 words", windows,
       [](F& f) { return microseconds(f, strided_put(f, column(f))); }},
      {"tile_get_us", "get + flush, tile of 128 by 64 words", windows,
       [](F& f) { return microseconds(f, strided_get(f, tile(f))); }},

      {"round_trip_256B_us", "256 B round trip", messages,
       [](F& f) { return microseconds(f, round_trip(f, f.scaled(256))); }},
      {"round_trip_4KiB_us", "4 KiB round trip", messages,
       [](F& f) { return microseconds(f, round_trip(f, f.scaled(4 * kibibyte))); }},
      {"round_trip_32KiB_us", "32 KiB round trip", messages,
       [](F& f) { return microseconds(f, round_trip(f, f.scaled(32 * kibibyte))); }},
      {"round_trip_512KiB_us", "512 KiB round trip", messages,
       [](F& f) { return microseconds(f, round_trip(f, f.scaled(512 * kibibyte))); }},
      {"round_trip_4MiB_us", "4 MiB round trip", messages,
       [](F& f) { return microseconds(f, round_trip(f, f.scaled(4 * mebibyte))); }},
      {"column_round_trip_us", "round trip, column of 1,024 words", messages,
       [](F& f) { return microseconds(f, strided_round_trip(f, column(f))); }},
      {"exchange_64KiB_us", "64 KiB each way at once", messages,
       [](F& f) { return microseconds(f, exchange(f, f.scaled(64 * kibibyte))); }},
      {"unexpected_any_M_per_s", "8-byte messages, unexpected", messages,
       [](F& f) { return millions_per_second(f, batch, unexpected_messages(f)); }},
  };
}

/// The figures that only the ranks of a job have.
template <class F>
std::vector<Figure<F>> collective_figures() {
  using namespace workloads;
  using enum Section;
  return {
      {"fence_put_us", "put + fence", windows,
       [](F& f) { return microseconds(f, put_and_fence(f)); }},
      {"post_start_put_us", "post + start + put + complete + wait", windows,
       [](F& f) { return microseconds(f, post_start_put(f)); }},
      {"make_free_window_us", "making and freeing a 64 KiB window", windows,
       [](F& f) { return microseconds(f, make_and_free_window(f, f.scaled(64 * kibibyte))); }},

      {"barrier_us", "barrier", collectives, [](F& f) { return microseconds(f, barrier(f)); }},
      {"allreduce_8B_us", "8-byte allreduce", collectives,
       [](F& f) { return microseconds(f, allreduce(f, sizeof(Word))); }},
      {"allreduce_1MiB_us", "1 MiB allreduce", collectives,
       [](F& f) { return microseconds(f, allreduce(f, f.scaled(mebibyte))); }},
      {"broadcast_1MiB_us", "1 MiB broadcast", collectives,
       [](F& f) { return microseconds(f, broadcast(f, f.scaled(mebibyte))); }},
      {"allgather_64KiB_us", "64 KiB allgather", collectives,
       [](F& f) { return microseconds(f, allgather(f, f.scaled(64 * kibibyte))); }},
  };
}

/// Scripts rely on the names and their order.
template <class Fixture>
std::vector<Figure<Fixture>> figures() {
  std::vector<Figure<Fixture>> all = point_to_point_figures<Fixture>();
  if constexpr (Fixture::has_collectives) {
    for (const Figure<Fixture>& figure : collective_figures<Fixture>()) all.push_back(figure);
  }
  return all;
}

}  // namespace oriel::bench
