// The `oriel` command: reads the command line and hands over to a subcommand.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <oriel/error.hpp>
#include <oriel/node.hpp>
#include <span>
#include <string>
#include <string_view>

#include "bench/command.hpp"
#include "cli/cores.hpp"
#include "cli/dataplane_command.hpp"
#include "cli/doctor.hpp"
#include "cli/failure.hpp"
#include "cli/job.hpp"
#include "cli/launcher.hpp"
#include "cli/serve_command.hpp"
#include "cli/stat/stat_command.hpp"

namespace oriel::cli {
namespace {

class RunCommand {
 public:
  explicit RunCommand(CLI::App& app)
      : parser_(app.add_subcommand("run", "Start a job's ranks on this host")) {
    parser_->add_option("-n,--ranks", job_.size, "How many ranks to start")
        ->required()
        ->type_name("N")
        ->check(CLI::Range(1, max_ranks));
    parser_
        ->add_option("--wire", job_.wire,
                     "auto, shm, or one of these, alone or after shm+:\n"
                     "memif, af_xdp:IFACE, af_packet:IFACE,\n"
                     "pci:ADDRESS,ip=CIDR[,gateway=IP], verbs[:DEVICE]")
        ->type_name("WIRE");
    parser_
        ->add_option("--cores", cores_,
                     "Cores that the ranks take in turn, such as 0,2-5\n"
                     "(default: one each, if there are enough)")
        ->type_name("LIST");
    parser_
        ->add_option("--faults", job_.faults,
                     "Faults to inject, such as\n"
                     "drop=0.01,duplicate=0.01,reorder=0.01,corrupt=0.01,seed=1")
        ->type_name("FAULTS");
    parser_->add_option("--on-failure", on_failure_, "Whether a rank's failure ends the others")
        ->check(CLI::IsMember({"abort", "continue"}))
        ->capture_default_str();
    parser_->footer(std::string("The program and its arguments follow '--':\n  ") + example);
    parser_->allow_extras();  // So that the complaint about them can mention '--'.
  }

  [[nodiscard]] bool chosen() const { return parser_->parsed(); }

  int run(std::span<char*> program) {
    if (const auto extras = parser_->remaining(); !extras.empty()) {
      throw Failure(exit_status::bad_usage,
                    fmt::format("'{}' is not an option of run; the program follows '--', as in: {}",
                                extras.front(), example));
    }
    if (program.empty()) {
      throw Failure(exit_status::bad_usage,
                    fmt::format("no program to run; name it after '--', as in: {}", example));
    }
    job_.continues = on_failure_ == "continue";
    job_.command.assign(program.begin(), program.end());
    const std::vector<int> allowed = allowed_cores();
    job_.cores = parser_->count("--cores") > 0 ? parse_cores(cores_, allowed)
                                               : default_cores(job_.size, allowed);
    return launch(job_);
  }

 private:
  static constexpr const char* example = "oriel run -n 2 --wire memif -- ./program argument";

  CLI::App* parser_;
  Job job_;
  std::string cores_;
  std::string on_failure_ = "abort";
};

class BenchCommand {
 public:
  explicit BenchCommand(CLI::App& app) {
    CLI::App* parser = app.add_subcommand("bench", "Measure latency and rate between two ranks");
    parser->add_flag("--plain", settings_.plain, "Print 'name value' lines, for scripts");
    parser->add_flag("--brief", settings_.brief, "Print a short table");
    parser->add_option("--window", window_, "Who provides the window's memory: Oriel or the caller")
        ->check(CLI::IsMember({"allocate", "create"}))
        ->capture_default_str();
    parser->footer("Start it as a job:\n  oriel run -n 2 --wire memif -- oriel bench");
  }

  int run() {
    settings_.create_window = window_ == "create";
    return bench::run(settings_);
  }

 private:
  bench::Settings settings_;
  std::string window_ = "allocate";
};

int run_doctor() {
  std::fputs(diagnose(drivers::survey::Machine(), usable_interfaces()).c_str(), stdout);
  return EXIT_SUCCESS;
}

int run_command_line(std::span<char*> words) {
  CLI::App app("Oriel: one-sided memory access and tagged messages, bypassing the kernel", "oriel");
  app.set_version_flag("--version", std::string("oriel ") + version());
  app.require_subcommand(0, 1);
  RunCommand run(app);
  BenchCommand bench(app);
  DataplaneCommand dataplane(app);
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
