// Measures, and prints `name value` lines for scripts.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <string>
#include <string_view>

#include "bench/figures.hpp"

namespace oriel::bench {

/// The origin prints at once, so that progress shows through a pipe too.
void print_line(const auto& fixture, const std::string& name, double value) {
  if (!fixture.is_origin()) return;
  std::printf("%s %.4g\n", name.c_str(), value);
  std::fflush(stdout);
}

inline bool has_part(std::string_view name, std::string_view part) {
  return name.find(part) != std::string_view::npos;
}

inline bool is_chosen(const Settings& settings, std::string_view name) {
  return settings.only.empty() ||
         std::ranges::any_of(settings.only, [&](const auto& part) { return has_part(name, part); });
}

/// Latency and bandwidth at each size, with `@BYTES` after each name.
void print_plain_sizes(auto& fixture) {
  using namespace workloads;
  for (const std::size_t bytes : sweep_sizes) {
    const auto print = [&](const char* name, double value) {
      print_line(fixture, name + ('@' + std::to_string(bytes)), value);
    };
    const std::size_t count = std::min(batch, largest_transfer / bytes);
    print("put_flush_us", microseconds(fixture, put(fixture, bytes)));
    print("put_GB_per_s", gigabytes_per_second(fixture, count * bytes, put(fixture, bytes, count)));
    print("send_round_trip_us", microseconds(fixture, round_trip(fixture, bytes)));
    print("send_GB_per_s",
          gigabytes_per_second(fixture, count * bytes, posted_messages(fixture, bytes, count)));
  }
}

/// Collective.
template <class Fixture>
void print_plain(Fixture& fixture) {
  if (fixture.settings.sizes) return print_plain_sizes(fixture);
  for (const Figure<Fixture>& figure : figures<Fixture>()) {
    if (is_chosen(fixture.settings, figure.name)) {
      print_line(fixture, figure.name, figure.measure(fixture));
    }
  }
}

}  // namespace oriel::bench
