#include "cli/logger/logger_command.hpp"

#include <fmt/format.h>

#include "api/recovery/logger_protocol.hpp"
#include "cli/server_options.hpp"
#include "cli/stop_signals.hpp"

namespace oriel::cli {

LoggerCommand::LoggerCommand(CLI::App& app)
    : parser_(app.add_subcommand(
          "logger", "Keep the events of jobs that run with --recover, until SIGTERM or Ctrl-C")) {
  parser_->add_option("--directory", directory_, "Where to keep them")
      ->required()
      ->check(CLI::ExistingDirectory.description(""))
      ->type_name("DIR");
  add_server_options(*parser_, address_, options_);
}

int LoggerCommand::run() {
  const base::Descriptor stop = watch_for_stop();
  Node node = Node::listen(address_, options_);
  fmt::print(stderr, "oriel logger: keeping events in {:?}\n", directory_);
  detail::run_logger(node, directory_, stop.get());
  return EXIT_SUCCESS;
}

}  // namespace oriel::cli
