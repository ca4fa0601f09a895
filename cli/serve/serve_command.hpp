// `oriel serve`.
#pragma once

#include <CLI/CLI.hpp>
#include <oriel/node.hpp>
#include <string>

namespace oriel::cli {

class ServeCommand {
 public:
  explicit ServeCommand(CLI::App& app);

  [[nodiscard]] bool chosen() const { return parser_->parsed(); }
  int run();

 private:
  CLI::App* parser_;
  std::string address_;
  std::string name_;
  std::size_t size_ = 0;
  Options options_;
};

}  // namespace oriel::cli
