#include "bench/command.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "bench/distribution.hpp"
#include "bench/figures.hpp"
#include "bench/fixture.hpp"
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

const Figure<Fixture>& figure_named(std::string_view name) {
  return *std::ranges::find(figures<Fixture>, name, &Figure<Fixture>::name);
}

void print_header(const Fixture& fixture) {
  const char* wire = std::getenv("ORIEL_WIRE");
  fixture.print("Oriel {}: 2 ranks, wire {}, {} window\n", version(),
                wire != nullptr && *wire != '\0' ? wire : "auto",
                fixture.flavour == Flavour::created ? "created" : "allocated");
}

void print_latencies(Fixture& fixture, Seconds shortest_run) {
  const auto print_row = [&](std::string_view name, auto workload) {
    const auto times = each_step_time(fixture.world, std::move(workload), shortest_run);
    fixture.print("{}\n", latency_cells(figure_named(name).label, times));
  };
  fixture.print("\n{}\n", latency_headings("Latency, 8 bytes"));
  print_row("put_flush_us", workloads::put(fixture, sizeof(Word)));
  print_row("get_flush_us", workloads::get(fixture, sizeof(Word)));
  print_row("fetch_add_flush_us", workloads::fetch_add(fixture));
  print_row("lock_put_unlock_us", workloads::lock_put_unlock(fixture));
  print_row("send_round_trip_us", workloads::round_trip(fixture, sizeof(Word)));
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
                   std::initializer_list<std::string_view> names) {
  fixture.print("\n{}\n", title);
  for (const std::string_view name : names) {
    const Figure<Fixture>& figure = figure_named(name);
    fixture.print("  {:<37} {:>8.2f} {}\n", figure.label, figure.measure(fixture), figure.unit);
  }
}

/// Prints each row once it is measured. The brief table takes about 2 seconds. The full one takes
/// 10 to 15, and needs a window of `largest_transfer`.
void print_table(Fixture& fixture, bool is_brief) {
  print_header(fixture);
  print_latencies(fixture, is_brief ? 70ms : 200ms);
  if (!is_brief) print_sweeps(fixture);
  print_figures(
      fixture, "Rates",
      {"put_rate_M_per_s", "send_rate_M_per_s", "put_1MiB_GB_per_s", "accumulate_GB_per_s"});
  if (!is_brief) print_figures(fixture, "Hard cases", {"deep_match_us", "busy_target_us"});
}

}  // namespace

int run(const Settings& settings) {
  Node node;
  Group& world = node.world();
  if (world.size() != 2) {
    if (world.rank() == 0) {
      fmt::print(stderr,
                 "oriel bench needs exactly 2 ranks, and this job has {}. Start it with:\n"
                 "  oriel run -n 2 -- oriel bench\n",
                 world.size());
    }
    return EXIT_FAILURE;
  }

  const Flavour flavour = settings.create_window ? Flavour::created : Flavour::allocated;
  const bool sweeps = settings.sizes || (!settings.plain && !settings.brief);
  Fixture fixture(world, flavour, sweeps ? largest_transfer : 2 * mebibyte);
  if (settings.sizes) {
    print_plain_sizes(fixture);
  } else if (settings.plain) {
    print_plain(fixture);
  } else {
    print_table(fixture, settings.brief);
  }
  return EXIT_SUCCESS;
}

}  // namespace oriel::bench
