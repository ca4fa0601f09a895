#include "cli/stat/stat_command.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <thread>

#include "cli/failure.hpp"
#include "cli/processes.hpp"
#include "cli/stat/telemetry_client.hpp"

namespace oriel::cli {
namespace {

void append(StatRows& rows, const StatRows& more) {
  rows.insert(rows.end(), more.begin(), more.end());
}

// One that does not answer must not hide the others.
StatRows read_all() {
  StatRows rows;
  for (const pid_t number : all_processes()) {
    const std::string process = std::to_string(number);
    try {
      if (const auto socket = telemetry_socket_of(process)) append(rows, read_rows(*socket));
    } catch (const std::exception& error) {
      fmt::print(stderr, "oriel: skipping process {}: {}\n", process, error.what());
    }
  }
  if (rows.empty()) fmt::print(stderr, "oriel: no process that this user may see uses Oriel\n");
  return rows;
}

}  // namespace

StatCommand::StatCommand(CLI::App& app)
    : parser_(app.add_subcommand("stat", "Show the counters of running programs and dataplanes")) {
  parser_->add_option("sources", sources_, "Process ids or telemetry sockets (default: all)")
      ->type_name("PID|SOCKET");
  parser_->add_option("--format", format_, "How to print them")
      ->check(CLI::IsMember({"table", "json", "prometheus"}).description(""))
      ->type_name("table|json|prometheus")
      ->capture_default_str();
  parser_->add_option("--watch", interval_, "Print them again at this interval, until Ctrl-C")
      ->type_name("SECONDS")
      ->check(CLI::Range(0.01, 86'400.0).description(""));
}

int StatCommand::run() const {
  for (;; std::this_thread::sleep_for(std::chrono::duration<double>(interval_))) {
    print(sources_.empty() ? read_all() : read_named());
    if (!(interval_ > 0)) return EXIT_SUCCESS;
  }
}

StatRows StatCommand::read_named() const {
  StatRows rows;
  for (const std::string& source : sources_) {
    const bool is_process = source.find_first_not_of("0123456789") == std::string::npos;
    try {
      const auto socket = is_process ? telemetry_socket_of(source) : source;
      if (!socket) {
        throw std::runtime_error(
            "no such process uses Oriel with telemetry on, or it is another user's");
      }
      append(rows, read_rows(*socket));
    } catch (const std::exception& error) {
      throw Failure(EXIT_FAILURE, fmt::format("cannot read '{}': {}", source, error.what()));
    }
  }
  return rows;
}

void StatCommand::print(const StatRows& rows) const {
  const bool clears = interval_ > 0 && format_ == "table" && ::isatty(STDOUT_FILENO) != 0;
  fmt::print("{}{}", clears ? "\033[H\033[2J" : "",
             format_ == "table"  ? as_tables(rows)
             : format_ == "json" ? as_json(rows)
                                 : as_prometheus(rows));
  checked(std::fflush(stdout), "cannot write the counters");
}

}  // namespace oriel::cli
