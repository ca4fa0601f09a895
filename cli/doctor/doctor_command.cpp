// `oriel doctor`: prints the report for this machine and this build.
#include "cli/doctor/doctor.hpp"
#include "cli/subcommands.hpp"

namespace oriel::cli {

Subcommand add_doctor(CLI::App& app) {
  const char* help = "List the wires that this machine can use, and what the others lack";
  return {app.add_subcommand("doctor", help), [] {
            const Features built{.xdp = ORIEL_HAS_XDP, .verbs = ORIEL_HAS_VERBS};
            const drivers::survey::Machine machine;
            std::fputs(diagnose(machine, Interfaces::of_this_host(), built).c_str(), stdout);
            return EXIT_SUCCESS;
          }};
}

}  // namespace oriel::cli
