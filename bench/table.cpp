#include "bench/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "bench/distribution.hpp"
#include "bench/figures.hpp"
#include "bench/sampling.hpp"
#include "bench/workloads.hpp"

namespace oriel::bench {
namespace {

using namespace std::chrono_literals;

std::string size_label(std::size_t bytes) {
  if (bytes >= mebibyte) return fmt::format("{} MiB", bytes / mebibyte);
  if (bytes >= kibibyte) return fmt::format("{} KiB", bytes / kibibyte);
  return fmt::format("{} B", bytes);
}

std::string time_cell(std::optional<Seconds> time) {
  return time ? fmt::format("{:.2f}", Microseconds(*time).count()) : "-";
}

std::string latency_headings(std::string_view title) {
  return fmt::format("{:<26}{:>11}{:>11}{:>11}{:>10}", title, "p50 us", "p99 us", "p99.9 us",
                     "samples");
}

std::string latency_cells(std::string_view label, const Distribution& times) {
  return fmt::format("  {:<24}{:>11}{:>11}{:>11}{:>10}", label, time_cell(times.median()),
                     time_cell(times.tail(100)), time_cell(times.tail(1000)), times.size());
}

void print_header(const Fixture& fixture) {
  const char* wire = std::getenv("ORIEL_WIRE");
  fixture.print("Oriel {}: 2 ranks, wire {}, {} window\n", version(),
                wire != nullptr && *wire != '\0' ? wire : "auto",
                fixture.flavour == Flavour::created ? "created" : "allocated");
}

void print_latencies(Fixture& fixture, Seconds shortest_run) {
  const auto print_row = [&](const Figure<Fixture>& figure, auto workload) {
    const auto times = each_step_time(fixture.world, std::move(workload), shortest_run);
    fixture.print("{}\n", latency_cells(figure.label, times));
  };
  fixture.print("\n{}\n", latency_headings("Latency, 8 bytes"));
  print_row(figures::put_flush<Fixture>, workloads::put(fixture, sizeof(Word)));
  print_row(figures::get_flush<Fixture>, workloads::get(fixture, sizeof(Word)));
  print_row(figures::fetch_add_flush<Fixture>, workloads::fetch_add(fixture));
  print_row(figures::locked_put<Fixture>, workloads::lock_put_unlock(fixture));
  print_row(figures::message_round_trip<Fixture>, workloads::round_trip(fixture, sizeof(Word)));
}

/// `single(bytes)` makes the workload for latency, and `stream(bytes, count)` that for bandwidth.
void print_sweep(Fixture& fixture, std::string_view title, auto single, auto stream) {
  fixture.print("\n{}{:>10}\n", latency_headings(title), "GB/s");
  for (const std::size_t bytes : sweep_sizes) {
    const std::size_t count = std::min(batch, largest_transfer / bytes);
    const auto times = each_step_time(fixture.world, single(bytes), 50ms);
    const double bandwidth = gigabytes_per_second(fixture, count * bytes, stream(bytes, count));
    fixture.print("{}{:>10.3f}\n", latency_cells(size_label(bytes), times), bandwidth);
  }
}

void print_sweeps(Fixture& fixture) {
  const auto put = [&](auto... shape) { return workloads::put(fixture, shape...); };
  const auto get = [&](auto... shape) { return workloads::get(fixture, shape...); };
  const auto round_trip = [&](auto... shape) { return workloads::round_trip(fixture, shape...); };
  const auto messages = [&](auto... shape) { return workloads::messages(fixture, shape...); };
  print_sweep(fixture, "Put + flush", put, put);
  print_sweep(fixture, "Get + flush", get, get);
  print_sweep(fixture, "Message round trip", round_trip, messages);
  fixture.print(
      "\nGB/s is one way, with up to {} transfers or {} under way at once.\n"
      "A dash stands for a percentile with too few samples.\n",
      batch, size_label(largest_transfer));
}

void print_figures(Fixture& fixture, std::string_view title,
                   std::initializer_list<Figure<Fixture>> rows) {
  fixture.print("\n{}\n", title);
  for (const Figure<Fixture>& figure : rows) {
    fixture.print("  {:<37} {:>8.2f} {}\n", figure.label, figure.measure(fixture), figure.unit);
  }
}

void print_rates(Fixture& fixture) {
  print_figures(fixture, "Rates",
                {figures::put_rate<Fixture>, figures::message_rate<Fixture>,
                 figures::put_bandwidth<Fixture>, figures::accumulate_bandwidth<Fixture>});
}

}  // namespace

void print_brief_table(Fixture& fixture) {
  print_header(fixture);
  print_latencies(fixture, 70ms);
  print_rates(fixture);
}

void print_full_table(Fixture& fixture) {
  print_header(fixture);
  print_latencies(fixture, 200ms);
  print_sweeps(fixture);
  print_rates(fixture);
  print_figures(fixture, "Hard cases",
                {figures::deep_match<Fixture>, figures::busy_target<Fixture>});
}

}  // namespace oriel::bench
