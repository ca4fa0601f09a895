// The `oriel` command: reads the command line and hands over to a subcommand.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <oriel/error.hpp>
#include <oriel/node.hpp>
#include <span>
#include <string>
#include <string_view>

#include "cli/bench/bench_command.hpp"
#include "cli/dataplane/dataplane_command.hpp"
#include "cli/doctor/doctor.hpp"
#include "cli/failure.hpp"
#include "cli/logger/logger_command.hpp"
#include "cli/run/run_command.hpp"
#include "cli/serve/serve_command.hpp"
#include "cli/stat/stat_command.hpp"

namespace oriel::cli {
namespace {

int run_doctor() {
  const Features built{.xdp = ORIEL_HAS_XDP, .verbs = ORIEL_HAS_VERBS};
  std::fputs(diagnose(drivers::survey::Machine(), usable_interfaces(), built).c_str(), stdout);
  return EXIT_SUCCESS;
}

int run_command_line(std::span<char*> words) {
  CLI::App app("Oriel: one-sided memory access and tagged messages, bypassing the kernel", "oriel");
  app.set_version_flag("--version", std::string("oriel ") + version());
  app.require_subcommand(0, 1);
  RunCommand run(app);
  BenchCommand bench(app);
  DataplaneCommand dataplane(app);
  LoggerCommand logger(app);
  ServeCommand serve(app);
  StatCommand stat(app);
  const CLI::App* doctor = app.add_subcommand(
      "doctor", "List the wires that this machine can use, and what the others lack");

  // CLI11 never sees the program's words: it would reinterpret some, such as `[a,b]` and `++`.
  const auto separator = std::ranges::find(words, std::string_view("--"));
  const std::span program(separator == words.end() ? separator : separator + 1, words.end());
  try {
    app.parse(static_cast<int>(separator - words.begin()), words.data());
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw Failure(exit_status::bad_usage, fmt::format("{}; see --help", error.what()));
  }

  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stderr);
    return exit_status::bad_usage;
  }
  if (run.chosen()) return run.run(program);
  if (!program.empty()) {
    throw Failure(exit_status::bad_usage, fmt::format("{} takes nothing after '--'",
                                                      app.get_subcommands().front()->get_name()));
  }
  if (dataplane.chosen()) return dataplane.run();
  if (logger.chosen()) return logger.run();
  if (serve.chosen()) return serve.run();
  if (stat.chosen()) return stat.run();
  return doctor->parsed() ? run_doctor() : bench.run();
}

int complain(const std::exception& error, int status) noexcept {
  std::fprintf(stderr, "oriel: %s\n", error.what());
  return status;
}

}  // namespace
}  // namespace oriel::cli

int main(int count, char** words) {
  namespace cli = oriel::cli;
  // A write past `ulimit -f` then fails instead. Unlike SIG_IGN, a handler does not pass to the
  // ranks.
  if (std::signal(SIGXFSZ, [](int) {}) == SIG_IGN) std::signal(SIGXFSZ, SIG_IGN);
  try {
    return cli::run_command_line(std::span(words, count));
  } catch (const cli::Failure& failure) {
    return cli::complain(failure, failure.status());
  } catch (const oriel::Error& error) {
    return cli::complain(error, EXIT_FAILURE);
  } catch (const std::exception& error) {
    return cli::complain(error, cli::exit_status::launcher_failed);
  }
}
