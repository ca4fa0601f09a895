// The subcommands of `oriel`. Each is defined in the folder that has its name.
#pragma once

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <functional>
#include <span>

namespace oriel::cli {

struct Subcommand {
  CLI::App* parser;
  /// Runs it with the parsed flags. Returns the exit status, or throws `Failure` or `Error`.
  std::function<int()> run;
};

/// `program` is what follows `--` on the command line.
Subcommand add_run(CLI::App& app, std::span<char*> program);
Subcommand add_bench(CLI::App& app);
Subcommand add_dataplane(CLI::App& app);
Subcommand add_logger(CLI::App& app);
Subcommand add_serve(CLI::App& app);
Subcommand add_stat(CLI::App& app);
Subcommand add_doctor(CLI::App& app);

/// Adds an option that takes a value, which the help calls `kind`.
CLI::Option* add_value(CLI::App& parser, const std::string& flag, const std::string& kind,
                       auto& value, const std::string& help) {
  return parser.add_option(flag, value, help)->type_name(kind);
}

/// Adds an option that takes one of `choices`. `value` holds the default.
inline void add_choice(CLI::App& parser, const char* flag, std::string& value, const char* help,
                       const std::vector<std::string>& choices) {
  add_value(parser, flag, fmt::to_string(fmt::join(choices, "|")), value, help)
      ->check(CLI::IsMember(choices).description(""))
      ->capture_default_str();
}

}  // namespace oriel::cli
