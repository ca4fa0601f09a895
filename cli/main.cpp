// The `oriel` command: reads the command line and hands over to a subcommand.
#include <algorithm>
#include <csignal>
#include <cstdio>
#include <oriel/error.hpp>
#include <oriel/node.hpp>

#include "cli/failure.hpp"
#include "cli/subcommands.hpp"

namespace oriel::cli {
namespace {

int run_command_line(std::span<char*> arguments) {
  CLI::App app("Oriel: one-sided memory access and tagged messages, bypassing the kernel", "oriel");
  app.set_version_flag("--version", std::string("oriel ") + version());
  app.require_subcommand(0, 1);

  // CLI11 never sees the program's arguments: it would reinterpret some, such as `[a,b]` and `++`.
  const auto separator = std::ranges::find(arguments, std::string_view("--"));
  const std::span program(separator == arguments.end() ? separator : separator + 1,
                          arguments.end());
  const std::array subcommands{add_run(app, program), add_bench(app), add_dataplane(app),
                               add_logger(app),       add_serve(app), add_stat(app),
                               add_doctor(app)};
  try {
    app.parse(static_cast<int>(separator - arguments.begin()), arguments.data());
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw usage_error("{}; see --help", error.what());
  }

  for (const auto& [parser, run] : subcommands) {
    if (!parser->parsed()) continue;
    if (program.empty() || parser->get_name() == "run") return run();
    throw usage_error("{} takes nothing after '--'", parser->get_name());
  }
  std::fputs(app.help().c_str(), stderr);
  return exit_status::bad_usage;
}

int report(const std::exception& error, int status) noexcept {
  std::fprintf(stderr, "oriel: %s\n", error.what());
  return status;
}

}  // namespace
}  // namespace oriel::cli

int main(int count, char** arguments) {
  namespace cli = oriel::cli;
  // With SIGXFSZ handled, a write past `ulimit -f` fails and does not end the process. Unlike
  // SIG_IGN, a handler is not inherited by the ranks.
  if (std::signal(SIGXFSZ, [](int) {}) == SIG_IGN) std::signal(SIGXFSZ, SIG_IGN);
  try {
    return cli::run_command_line(std::span(arguments, count));
  } catch (const cli::Failure& failure) {
    return cli::report(failure, failure.status());
  } catch (const oriel::Error& error) {
    return cli::report(error, EXIT_FAILURE);
  } catch (const std::exception& error) {
    return cli::report(error, cli::exit_status::launcher_failed);
  }
}
