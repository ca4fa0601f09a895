// Measures messages with logging beside the same messages without it:
//
//   oriel run -n 2 --recover -- logging
//
// Each rank is in two jobs, of which the launcher's is logged. They take turns, since the time
// between two cores can change from one second to the next.
#include <fmt/core.h>

#include <cstdlib>
#include <filesystem>
#include <functional>
#include <oriel/oriel.hpp>

#include "bench/sampling.hpp"

namespace oriel::bench {
namespace {

struct Row {
  const char* name;
  std::size_t steps;  ///< In a sample.
  std::size_t bytes;  ///< For a rate, those of one step.
  std::function<void(Group&)> step;
};

void round_trip(Group& world, Rank pattern) {
  std::uint64_t word = 0;
  if (world.rank() == origin) world.send(target, 0, std::span(&word, 1));
  world.receive(world.rank() == origin ? target : pattern, 0, std::span(&word, 1));
  if (world.rank() == target) world.send(origin, 0, std::span(&word, 1));
}

/// With `checkpoints`, each sample ends in one, and so the logs' files are used again.
void measure(Node& logged, Node& plain, const Row& row, bool checkpoints) {
  constexpr int warm_ups = 3;
  const int samples = checkpoints ? 41 : 9;
  const auto sample = [&](Node& node) {
    const auto work = [&] {
      for (std::size_t step = 0; step < row.steps; ++step) row.step(node.world());
      if (checkpoints) node.checkpoint({});
    };
    return time_together(node.world(), Actors::both_ranks, work) / row.steps;
  };
  std::vector<Seconds> off, on, ratios;
  for (int round = -warm_ups; round < samples; ++round) {
    const std::pair times{sample(plain), sample(logged)};
    if (round < 0) continue;
    off.push_back(times.first);
    on.push_back(times.second);
    ratios.emplace_back(row.bytes != 0 ? times.first / times.second : times.second / times.first);
  }
  const auto figure = [&](const std::vector<Seconds>& times) {
    const double seconds = Distribution(times).median().count();
    return row.bytes != 0 ? static_cast<double>(row.bytes) / seconds / 1e9 : seconds * 1e6;
  };
  if (plain.world().rank() != origin) return;
  fmt::print("{:<28}{:<12}{:8.3f}{:8.3f}{:7.2f}\n", row.name, checkpoints ? "regular" : "none",
             figure(off), figure(on), Distribution(ratios).median().count());
}

int run() {
  const char* const job_directory = std::getenv("ORIEL_JOB_DIR");
  Node logged;
  if (logged.world().size() != 2 || std::getenv("ORIEL_RESTARTS") == nullptr) {
    fmt::print(stderr, "usage: oriel run -n 2 --recover -- logging\n");
    return EXIT_FAILURE;
  }
  const std::filesystem::path beside = std::filesystem::path(job_directory) / "plain";
  std::filesystem::create_directory(beside);
  Node plain({.size = 2, .job_directory = beside});
  for (Node* node : {&logged, &plain}) static_cast<void>(node->restore());

  std::vector<std::byte> large(1 << 20, std::byte{1});
  const auto stream = [&large](Group& world) {
    world.rank() == origin ? world.send(target, 0, large) : void(world.receive(origin, 0, large));
  };
  const std::vector<Row> rows{
      {"round trip, us", 50'000, 0, [](Group& world) { round_trip(world, origin); }},
      {"wildcard round trip, us", 50'000, 0, [](Group& world) { round_trip(world, any_source); }},
      {"1 MiB messages, GB/s", 128, large.size(), stream}};
  if (plain.world().rank() == origin) {
    fmt::print("{:<28}{:<12}{:>8}{:>8}{:>7}\n", "work", "checkpoints", "off", "on", "ratio");
  }
  for (const bool checkpoints : {true, false}) {
    for (const Row& row : rows) measure(logged, plain, row, checkpoints);
  }
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace oriel::bench

int main() try { return oriel::bench::run(); } catch (const std::exception& error) {
  std::fprintf(stderr, "logging: %s\n", error.what());
  return EXIT_FAILURE;
}
