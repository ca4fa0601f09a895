// `oriel bench`: its command line.
#pragma once

#include <CLI/CLI.hpp>
#include <string>

#include "bench/command.hpp"

namespace oriel::cli {

class BenchCommand {
 public:
  explicit BenchCommand(CLI::App& app) {
    CLI::App* parser = app.add_subcommand("bench", "Measure latency and rate between two ranks");
    CLI::Option* plain =
        parser->add_flag("--plain", settings_.plain, "Print 'name value' lines, for scripts");
    parser
        ->add_flag("--sizes", settings_.sizes, "Give latency and bandwidth by size in those lines")
        ->needs(plain);
    parser->add_flag("--brief", settings_.brief, "Print a short table");
    parser->add_option("--window", window_, "Who provides the window's memory: Oriel or the caller")
        ->check(CLI::IsMember({"allocate", "create"}).description(""))
        ->type_name("allocate|create")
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

}  // namespace oriel::cli
