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
  void add_to(CLI::App* parser);
  void add_recovery_options(CLI::App* parser);
  int run(const CLI::App* parser, std::span<char*> program);

  Job job;
  Recovery recovery;
  std::string cores;
  std::string on_failure = "abort";
};

void RunFlags::add_to(CLI::App* parser) {
  parser
      ->add_option("-n,--ranks", job.size,
                   fmt::format("How many ranks to start, up to {}", max_ranks))
      ->required()
      ->type_name("N")
      ->check(CLI::Range(1, max_ranks).description(""));
  parser
      ->add_option("--wire", job.wire,
                   "auto, shm, or one of these, alone or after shm+:\n"
                   "memif, af_xdp:IFACE, af_packet:IFACE,\n"
                   "pci:ADDRESS,ip=CIDR[,gateway=IP], verbs[:DEVICE]\n"
                   "(default: $ORIEL_WIRE, or else auto, which is shm)")
      ->type_name("WIRE");
  parser
      ->add_option("--cores", cores,
                   "Cores that the ranks take in turn, such as 0,2-5\n"
                   "(default: one each, if there are enough)")
      ->type_name("LIST");
  parser
      ->add_option("--faults", job.faults,
                   "Faults to inject, such as\n"
                   "drop=0.01,duplicate=0.01,reorder=0.01,corrupt=0.01,seed=1")
      ->type_name("FAULTS");
  add_choice(*parser, "--on-failure", on_failure, "Whether a rank's failure ends the others",
             {"abort", "continue"});
  add_recovery_options(parser);
  parser->footer(std::string("The program and its arguments follow '--':\n  oriel run [OPTIONS] "
                             "-- PROGRAM [ARGUMENT...]\n  ") +
                 run_example);
  parser->allow_extras();  // so that the error about them can mention '--'
}

void RunFlags::add_recovery_options(CLI::App* parser) {
  CLI::Option* recover =
      parser->add_flag("--recover")->description("Restart a killed rank, and replay its messages");
  parser->add_option("--max-restarts", recovery.max_restarts, "How often each rank may restart")
      ->check(CLI::Range(0, 10'000).description(""))
      ->capture_default_str()
      ->type_name("N")
      ->needs(recover);
  parser
      ->add_option("--recovery-dir", recovery.parent,
                   "Where the logs' directory is made (default: $TMPDIR)")
      ->check(CLI::ExistingDirectory.description(""))
      ->type_name("DIR")
      ->needs(recover);
  parser->add_flag("--keep-logs", recovery.keeps_logs, "Keep them after a successful job too")
      ->needs(recover);
  CLI::Option* logger =
      parser->add_option("--logger", recovery.logger, "An 'oriel logger' that keeps the events")
          ->type_name("ADDRESS")
          ->needs(recover);
  logger->needs(parser->add_option("--logger-key-file", recovery.logger_key_file, "Its key")
                    ->check(CLI::ExistingFile.description(""))
                    ->type_name("FILE")
                    ->needs(logger));
  parser
      ->add_option("--logger-wire", recovery.logger_wire,
                   "The wire to its IP:PORT (default: the job's)")
      ->type_name("WIRE")
      ->needs(logger);
}

int RunFlags::run(const CLI::App* parser, std::span<char*> program) {
  if (const auto extras = parser->remaining(); !extras.empty()) {
    throw usage_error("'{}' is not an option of run; the program follows '--', as in: {}",
                      extras.front(), run_example);
  }
  if (program.empty()) {
    throw usage_error("no program to run; name it after '--', as in: {}", run_example);
  }
  job.continues = on_failure == "continue";
  if (parser->count("--recover") > 0) job.recovery = recovery;
  if (job.continues && job.recovery) {
    throw usage_error(
        "with --recover the others wait for a killed rank; leave out --on-failure continue");
  }
  job.command.assign(program.begin(), program.end());
  const std::vector<int> allowed = base::allowed_cores();
  job.cores =
      parser->count("--cores") > 0 ? parse_cores(cores, allowed) : default_cores(job.size, allowed);
  return launch(job);
}

}  // namespace

Subcommand add_run(CLI::App& app, std::span<char*> program) {
  const auto flags = std::make_shared<RunFlags>();
  CLI::App* parser = app.add_subcommand("run", "Start a job's ranks on this host");
  flags->add_to(parser);
  return {parser, [=] { return flags->run(parser, program); }};
}

}  // namespace oriel::cli
