// `oriel stat`.
#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

#include "cli/stat/rows.hpp"

namespace oriel::cli {

class StatCommand {
 public:
  explicit StatCommand(CLI::App& app);

  [[nodiscard]] bool chosen() const { return parser_->parsed(); }
  [[nodiscard]] int run() const;

 private:
  [[nodiscard]] StatRows read_named() const;
  void print(const StatRows& rows) const;

  CLI::App* parser_;
  std::vector<std::string> sources_;
  std::string format_ = "table";
  double interval_ = 0;
};

}  // namespace oriel::cli
