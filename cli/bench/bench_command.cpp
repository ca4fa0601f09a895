// `oriel bench`: its command line.
#include "bench/command.hpp"
#include "cli/subcommands.hpp"

namespace oriel::cli {

Subcommand add_bench(CLI::App& app) {
  using Interface = bench::Command::Interface;
  struct Arguments {
    bench::Command command;
    std::string window = "allocate";
    std::string interface = "c++";
    int sample_ms = static_cast<int>(command.settings.sample_time.count());
  };
  const auto given = std::make_shared<Arguments>();
  bench::Command& command = given->command;
  bench::Settings& settings = command.settings;

  CLI::App* parser = app.add_subcommand("bench", "Measure latency and rate between two ranks");
  CLI::Option* plain =
      parser->add_flag("--plain", command.plain, "Print 'name value' lines, for scripts");
  CLI::Option* sizes =
      parser
          ->add_flag("--sizes", settings.sizes, "Give latency and bandwidth by size in those lines")
          ->needs(plain);
  parser
      ->add_option("--only", settings.only, "Give only the lines whose names contain one of these")
      ->needs(plain)
      ->excludes(sizes);
  parser->add_option("--scale", settings.scale, "Multiply the lengths of those lines' transfers")
      ->check(CLI::Range(0.01, 64.0))
      ->needs(plain)
      ->excludes(sizes);
  parser->add_flag("--brief", command.brief, "Print a short table");
  add_choice(*parser, "--window", given->window,
             "Who provides the window's memory: Oriel or the caller", {"allocate", "create"});
  add_choice(*parser, "--interface", given->interface,
             "The API to call, or a service: rank 1 serves, and rank 0 is its client",
             {"c++", "c", "service"});
  parser->add_option("--listen", command.address, "The service's address; by default, a socket");
  parser->add_option("--sample-ms", given->sample_ms, "The least time that a sample lasts")
      ->check(CLI::Range(1, 10'000))
      ->capture_default_str();
  parser->footer("Start it as a job:\n  oriel run -n 2 --wire memif -- oriel bench");

  return {parser, [given, &command, &settings] {
            if (given->window == "create") settings.flavour = bench::Flavour::created;
            if (given->interface == "c") command.interface = Interface::c;
            if (given->interface == "service") command.interface = Interface::service;
            settings.sample_time = std::chrono::milliseconds(given->sample_ms);
            return bench::run(command);
          }};
}

}  // namespace oriel::cli
