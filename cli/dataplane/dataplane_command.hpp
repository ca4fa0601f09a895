// `oriel dataplane`.
#pragma once

#include <CLI/CLI.hpp>
#include <string>

#include "dataplane/daemon/options.hpp"

namespace oriel::cli {

class DataplaneCommand {
 public:
  explicit DataplaneCommand(CLI::App& app);

  [[nodiscard]] bool chosen() const { return parser_->parsed(); }
  int run();

 private:
  CLI::App* parser_;
  detail::DaemonOptions options_;
  std::string file_;
};

}  // namespace oriel::cli
