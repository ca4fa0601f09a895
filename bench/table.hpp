// Measures, and prints a table for people.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <optional>
#include <oriel/node.hpp>
#include <string>
#include <string_view>
#include <utility>

#include "bench/distribution.hpp"
#include "bench/figures.hpp"
#include "bench/sampling.hpp"
#include "bench/workloads.hpp"

namespace oriel::bench {

inline std::string size_label(std::size_t bytes) {
  if (bytes >= mebibyte) return fmt::format("{} MiB", bytes / mebibyte);
  if (bytes >= kibibyte) return fmt::format("{} KiB", bytes / kibibyte);
  return fmt::format("{} B", bytes);
}

inline std::string time_cell(std::optional<Seconds> time) {
  return time ? fmt::format("{:.2f}", Microseconds(*time).count()) : "-";
}

inline std::string latency_headings(std::string_view title) {
  return fmt::format("{:<26}{:>11}{:>11}{:>11}{:>10}", title, "p50 us", "p99 us", "p99.9 us",
                     "samples");
}

inline std::string latency_cells(std::string_view label, const Distribution& times) {
  return fmt::format("  {:<24}{:>11}{:>11}{:>11}{:>10}", label, time_cell(times.median()),
                     time_cell(times.tail(100)), time_cell(times.tail(1000)), times.size());
}

inline const char* unit_of(std::string_view figure_name) {
  if (figure_name.ends_with("_us")) return "us";
  return figure_name.ends_with("_GB_per_s") ? "GB/s" : "M/s";
}

/// Prints on the origin alone, and at once, so that progress shows through a pipe too.
void show(const auto& fixture, const std::string& line) {
  if (!fixture.is_origin()) return;
  std::puts(line.c_str());
  std::fflush(stdout);
}

template <class Fixture>
void print_latencies(Fixture& fixture, Seconds shortest_run) {
  const auto all = figures<Fixture>();
  const auto print_row = [&](std::string_view name, auto workload) {
    const auto times = each_step_time(fixture.world, std::move(workload), shortest_run);
    show(fixture,
         latency_cells(std::ranges::find(all, name, &Figure<Fixture>::name)->label, times));
  };
  show(fixture, '\n' + latency_headings("Latency, 8 bytes"));
  print_row("put_flush_us", workloads::put(fixture, sizeof(Word)));
  print_row("get_flush_us", workloads::get(fixture, sizeof(Word)));
  print_row("fetch_add_flush_us", workloads::fetch_add(fixture));
  print_row("lock_put_unlock_us", workloads::lock_put_unlock(fixture));
  print_row("send_round_trip_us", workloads::round_trip(fixture, sizeof(Word)));
}

/// `single(bytes)` makes the workload for latency, and `stream(bytes, count)` that for bandwidth.
void print_sweep(auto& fixture, std::string_view title, auto single, auto stream) {
  show(fixture, fmt::format("\n{}{:>10}", latency_headings(title), "GB/s"));
  for (const std::size_t bytes : sweep_sizes) {
    const std::size_t count = std::min(batch, largest_transfer / bytes);
    const auto times =
        each_step_time(fixture.world, single(bytes), 2.5 * fixture.settings.sample_time);
    const double bandwidth = gigabytes_per_second(fixture, count * bytes, stream(bytes, count));
    show(fixture, fmt::format("{}{:>10.3f}", latency_cells(size_label(bytes), times), bandwidth));
  }
}

void print_sweeps(auto& fixture) {
  const auto put = [&](auto... shape) { return workloads::put(fixture, shape...); };
  const auto get = [&](auto... shape) { return workloads::get(fixture, shape...); };
  const auto round_trip = [&](auto... shape) { return workloads::round_trip(fixture, shape...); };
  const auto stream = [&](auto... shape) { return workloads::posted_messages(fixture, shape...); };
  print_sweep(fixture, "Put + flush", put, put);
  print_sweep(fixture, "Get + flush", get, get);
  print_sweep(fixture, "Message round trip", round_trip, stream);
  show(fixture, fmt::format("\nGB/s is one way, with up to {} transfers or {} under way at once.\n"
                            "A dash stands for a percentile with too few samples.",
                            batch, size_label(largest_transfer)));
}

template <class Fixture>
void print_section(Fixture& fixture, Section section, const std::string& title) {
  show(fixture, '\n' + title);
  for (const Figure<Fixture>& figure : figures<Fixture>()) {
    if (figure.section != section) continue;
    const double value = figure.measure(fixture);
    show(fixture, fmt::format("  {:<37} {:>8.2f} {}", figure.label, value, unit_of(figure.name)));
  }
}

/// Collective. Prints each row once it is measured. By default the brief table takes about 2
/// seconds, and the full one 15 to 20.
template <class Fixture>
void print_table(Fixture& fixture, std::string_view title, bool is_brief) {
  show(fixture, fmt::format("Oriel {}: {}", version(), title));
  print_latencies(fixture, (is_brief ? 3.5 : 10) * fixture.settings.sample_time);
  if (!is_brief) print_sweeps(fixture);
  print_section(fixture, Section::rates, "Rates");
  if (is_brief) return;
  print_section(fixture, Section::windows, "Windows");
  print_section(fixture, Section::messages, "Messages");
  if (Fixture::has_collectives) print_section(fixture, Section::collectives, "Collectives");
  print_section(fixture, Section::hard_cases, "Hard cases");
}

}  // namespace oriel::bench
