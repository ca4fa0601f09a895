// `oriel run`.
#pragma once

#include <CLI/CLI.hpp>
#include <span>
#include <string>

#include "cli/run/job.hpp"

namespace oriel::cli {

class RunCommand {
 public:
  explicit RunCommand(CLI::App& app);

  [[nodiscard]] bool chosen() const { return parser_->parsed(); }
  int run(std::span<char*> program);

 private:
  void add_recovery_options();

  CLI::App* parser_;
  Job job_;
  Recovery recovery_;
  std::string cores_;
  std::string on_failure_ = "abort";
};

}  // namespace oriel::cli
