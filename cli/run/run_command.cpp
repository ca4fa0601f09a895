// `oriel run`: its command line.
#include "base/core_list.hpp"
#include "cli/failure.hpp"
#include "cli/run/cores.hpp"
#include "cli/run/launcher.hpp"
#include "cli/subcommands.hpp"

namespace oriel::cli {
namespace {

constexpr const char* run_example = "oriel run -n 2 --wire memif -- ./program argument";

struct RunFlags {
  Job job;
  Recovery recovery;
  std::string cores;
  std::string on_failure = "abort";
};

void add_recovery_options(CLI::App& parser, Recovery& recovery) {
  CLI::Option* recover =
      parser.add_flag("--recover")->description("Restart a killed rank, and replay its messages");
  add_value(parser, "--max-restarts", "N", recovery.max_restarts, "How often each rank may restart")
      ->check(CLI::Range(0, 10'000).description(""))
      ->capture_default_str()
      ->needs(recover);
  add_value(parser, "--recovery-dir", "DIR", recovery.parent,
            "Where the logs' directory is made (default: $TMPDIR)")
      ->check(CLI::ExistingDirectory.description(""))
      ->needs(recover);
  parser.add_flag("--keep-logs", recovery.keeps_logs, "Keep them after a successful job too")
      ->needs(recover);
  CLI::Option* logger = add_value(parser, "--logger", "ADDRESS", recovery.logger,
                                  "An 'oriel logger' that keeps the events")
                            ->needs(recover);
  logger->needs(add_value(parser, "--logger-key-file", "FILE", recovery.logger_key_file, "Its key")
                    ->check(CLI::ExistingFile.description(""))
                    ->needs(logger));
  add_value(parser, "--logger-wire", "WIRE", recovery.logger_wire,
            "The wire to its HOST:PORT (default: the job's)")
      ->needs(logger);
}

void add_options(CLI::App& parser, RunFlags& flags) {
  add_value(parser, "-n,--ranks", "N", flags.job.size,
            fmt::format("How many ranks to start, up to {}", max_ranks))
      ->required()
      ->check(CLI::Range(1, max_ranks).description(""));
  add_value(parser, "--wire", "WIRE", flags.job.wire,
            "auto, shm, or one of these, alone or after shm+:\n"
            "udp[:IFACE|:CIDR], memif, af_xdp:IFACE, af_packet:IFACE,\n"
            "pci:ADDRESS,ip=CIDR[,gateway=IP], verbs[:DEVICE]\n"
            "(default: $ORIEL_WIRE, or else auto, which is\n"
            "shm on this host and udp to the rest)");
  add_value(parser, "--cores", "LIST", flags.cores,
            "Cores that the ranks take in turn, such as 0,2-5\n"
            "(default: one each, if there are enough)");
  add_value(parser, "--faults", "FAULTS", flags.job.faults,
            "Faults to inject, such as\n"
            "drop=0.01,duplicate=0.01,reorder=0.01,corrupt=0.01,seed=1");
  add_choice(parser, "--on-failure", flags.on_failure, "Whether a rank's failure ends the others",
             {"abort", "continue"});
  add_recovery_options(parser, flags.recovery);
  parser.footer(std::string("The program and its arguments follow '--':\n  oriel run [OPTIONS] "
                            "-- PROGRAM [ARGUMENT...]\n  ") +
                run_example);
  parser.allow_extras();  // so that the error about them can mention '--'
}

int run_job(const CLI::App& parser, RunFlags& flags, std::span<char*> program) {
  auto& [job, recovery, cores, on_failure] = flags;
  if (const auto extras = parser.remaining(); !extras.empty()) {
    throw usage_error("'{}' is not an option of run; the program follows '--', as in: {}",
                      extras.front(), run_example);
  }
  if (program.empty()) {
    throw usage_error("no program to run; name it after '--', as in: {}", run_example);
  }
  job.continues = on_failure == "continue";
  if (parser.count("--recover") > 0) job.recovery = recovery;
  if (job.continues && job.recovery) {
    throw usage_error(
        "with --recover the others wait for a killed rank; leave out --on-failure continue");
  }
  job.command.assign(program.begin(), program.end());
  const std::vector<int> allowed = base::allowed_cores();
  job.cores =
      parser.count("--cores") > 0 ? parse_cores(cores, allowed) : default_cores(job.size, allowed);
  return launch(job);
}

}  // namespace

Subcommand add_run(CLI::App& app, std::span<char*> program) {
  const auto flags = std::make_shared<RunFlags>();
  CLI::App* parser = app.add_subcommand("run", "Start a job's ranks on this host");
  add_options(*parser, *flags);
  return {parser, [=] { return run_job(*parser, *flags, program); }};
}

}  // namespace oriel::cli
