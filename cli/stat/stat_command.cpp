// `oriel stat`: prints the counters of running processes.
#include <unistd.h>

#include <thread>

#include "cli/failure.hpp"
#include "cli/processes.hpp"
#include "cli/stat/telemetry_client.hpp"
#include "cli/subcommands.hpp"

namespace oriel::cli {
namespace {

struct StatFlags {
  std::vector<std::string> sources;
  std::string format = "table";
  double interval = 0;
};

// A process that does not answer is skipped, so that it does not hide the others.
StatRows read_all() {
  StatRows rows;
  for (const pid_t process : all_processes()) {
    try {
      if (const auto socket = telemetry_socket_of(std::to_string(process)))
        read_rows(*socket, rows);
    } catch (const std::exception& error) {
      fmt::print(stderr, "oriel: skipping process {}: {}\n", process, error.what());
    }
  }
  if (rows.empty()) fmt::print(stderr, "oriel: no process that this user may see uses Oriel\n");
  return rows;
}

StatRows read_named(const std::vector<std::string>& sources) {
  StatRows rows;
  for (const std::string& source : sources) {
    const bool is_process = source.find_first_not_of("0123456789") == std::string::npos;
    try {
      const auto socket = is_process ? telemetry_socket_of(source) : source;
      if (!socket) {
        throw std::runtime_error(
            "no such process uses Oriel with telemetry on, or it is another user's");
      }
      read_rows(*socket, rows);
    } catch (const std::exception& error) {
      throw Failure(EXIT_FAILURE, fmt::format("cannot read '{}': {}", source, error.what()));
    }
  }
  return rows;
}

int print_counters(const StatFlags& flags) {
  const auto& [sources, format, interval] = flags;
  const auto render = format == "table" ? as_tables : format == "json" ? as_json : as_prometheus;
  const bool clears = interval > 0 && format == "table" && ::isatty(STDOUT_FILENO) != 0;
  for (;; std::this_thread::sleep_for(std::chrono::duration<double>(interval))) {
    const StatRows rows = sources.empty() ? read_all() : read_named(sources);
    fmt::print("{}{}", clears ? "\033[H\033[2J" : "", render(rows));
    checked(std::fflush(stdout), "cannot write the counters");
    if (!(interval > 0)) return EXIT_SUCCESS;
  }
}

}  // namespace

Subcommand add_stat(CLI::App& app) {
  const auto flags = std::make_shared<StatFlags>();
  CLI::App* parser =
      app.add_subcommand("stat", "Show the counters of running programs and dataplanes");
  add_value(*parser, "sources", "PID|SOCKET", flags->sources,
            "Process ids or telemetry sockets (default: all)");
  add_choice(*parser, "--format", flags->format, "How to print them",
             {"table", "json", "prometheus"});
  add_value(*parser, "--watch", "SECONDS", flags->interval,
            "Print them again at this interval, until Ctrl-C")
      ->check(CLI::Range(0.01, 86'400.0).description(""));
  return {parser, [flags] { return print_counters(*flags); }};
}

}  // namespace oriel::cli
