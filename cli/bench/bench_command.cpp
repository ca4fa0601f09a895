// `oriel bench`: its command line.
#include "bench/command.hpp"
#include "cli/subcommands.hpp"

namespace oriel::cli {

Subcommand add_bench(CLI::App& app) {
  const auto settings = std::make_shared<bench::Settings>();
  const auto window = std::make_shared<std::string>("allocate");
  CLI::App* parser = app.add_subcommand("bench", "Measure latency and rate between two ranks");
  CLI::Option* plain =
      parser->add_flag("--plain", settings->plain, "Print 'name value' lines, for scripts");
  parser->add_flag("--sizes", settings->sizes, "Give latency and bandwidth by size in those lines")
      ->needs(plain);
  parser->add_flag("--brief", settings->brief, "Print a short table");
  add_choice(*parser, "--window", *window, "Who provides the window's memory: Oriel or the caller",
             {"allocate", "create"});
  parser->footer("Start it as a job:\n  oriel run -n 2 --wire memif -- oriel bench");
  return {parser, [=] {
            settings->create_window = *window == "create";
            return bench::run(*settings);
          }};
}

}  // namespace oriel::cli
