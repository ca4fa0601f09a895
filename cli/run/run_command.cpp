#include "cli/run/run_command.hpp"

#include <fmt/format.h>

#include "base/core_list.hpp"
#include "cli/failure.hpp"
#include "cli/run/cores.hpp"
#include "cli/run/launcher.hpp"

namespace oriel::cli {
namespace {

constexpr const char* run_example = "oriel run -n 2 --wire memif -- ./program argument";

}  // namespace

RunCommand::RunCommand(CLI::App& app)
    : parser_(app.add_subcommand("run", "Start a job's ranks on this host")) {
  parser_
      ->add_option("-n,--ranks", job_.size,
                   fmt::format("How many ranks to start, up to {}", max_ranks))
      ->required()
      ->type_name("N")
      ->check(CLI::Range(1, max_ranks).description(""));
  parser_
      ->add_option("--wire", job_.wire,
                   "auto, shm, or one of these, alone or after shm+:\n"
                   "memif, af_xdp:IFACE, af_packet:IFACE,\n"
                   "pci:ADDRESS,ip=CIDR[,gateway=IP], verbs[:DEVICE]\n"
                   "(default: $ORIEL_WIRE, or else auto, which is shm)")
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
      ->check(CLI::IsMember({"abort", "continue"}).description(""))
      ->type_name("abort|continue")
      ->capture_default_str();
  add_recovery_options();
  parser_->footer(std::string("The program and its arguments follow '--':\n  oriel run [OPTIONS] "
                              "-- PROGRAM [ARGUMENT...]\n  ") +
                  run_example);
  parser_->allow_extras();  // So that the complaint about them can mention '--'.
}

void RunCommand::add_recovery_options() {
  CLI::Option* recover =
      parser_->add_flag("--recover")->description("Restart a killed rank, and replay its messages");
  parser_->add_option("--max-restarts", recovery_.max_restarts, "How often each rank may restart")
      ->check(CLI::Range(0, 10'000).description(""))
      ->capture_default_str()
      ->type_name("N")
      ->needs(recover);
  parser_
      ->add_option("--recovery-dir", recovery_.parent,
                   "Where the logs' directory is made (default: $TMPDIR)")
      ->check(CLI::ExistingDirectory.description(""))
      ->type_name("DIR")
      ->needs(recover);
  parser_->add_flag("--keep-logs", recovery_.keeps_logs, "Keep them after a successful job too")
      ->needs(recover);
  CLI::Option* logger =
      parser_->add_option("--logger", recovery_.logger, "An 'oriel logger' that keeps the events")
          ->type_name("ADDRESS")
          ->needs(recover);
  logger->needs(parser_->add_option("--logger-key-file", recovery_.logger_key_file, "Its key")
                    ->check(CLI::ExistingFile.description(""))
                    ->type_name("FILE")
                    ->needs(logger));
  parser_
      ->add_option("--logger-wire", recovery_.logger_wire,
                   "The wire to its IP:PORT (default: the job's)")
      ->type_name("WIRE")
      ->needs(logger);
}

int RunCommand::run(std::span<char*> program) {
  if (const auto extras = parser_->remaining(); !extras.empty()) {
    throw Failure(exit_status::bad_usage,
                  fmt::format("'{}' is not an option of run; the program follows '--', as in: {}",
                              extras.front(), run_example));
  }
  if (program.empty()) {
    throw Failure(exit_status::bad_usage,
                  fmt::format("no program to run; name it after '--', as in: {}", run_example));
  }
  job_.continues = on_failure_ == "continue";
  if (parser_->count("--recover") > 0) job_.recovery = recovery_;
  if (job_.continues && job_.recovery) {
    throw Failure(
        exit_status::bad_usage,
        "with --recover the others wait for a killed rank; leave out --on-failure continue");
  }
  job_.command.assign(program.begin(), program.end());
  const std::vector<int> allowed = base::allowed_cores();
  job_.cores = parser_->count("--cores") > 0 ? parse_cores(cores_, allowed)
                                             : default_cores(job_.size, allowed);
  return launch(job_);
}

}  // namespace oriel::cli
