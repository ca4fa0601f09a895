// `oriel logger`.
#pragma once

#include <CLI/CLI.hpp>
#include <oriel/node.hpp>
#include <string>

namespace oriel::cli {

class LoggerCommand {
 public:
  explicit LoggerCommand(CLI::App& app);

  [[nodiscard]] bool chosen() const { return parser_->parsed(); }
  int run();

 private:
  CLI::App* parser_;
  std::string address_;
  std::string directory_;
  Options options_;
};

}  // namespace oriel::cli
