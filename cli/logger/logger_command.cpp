// `oriel logger`: the event logger of jobs that run with `--recover`.
#include "api/logger.hpp"
#include "cli/server.hpp"
#include "cli/subcommands.hpp"

namespace oriel::cli {

Subcommand add_logger(CLI::App& app) {
  const auto directory = std::make_shared<std::string>();
  const auto server = std::make_shared<ServerFlags>();
  CLI::App* parser = app.add_subcommand(
      "logger", "Keep the events of jobs that run with --recover, until SIGTERM or Ctrl-C");
  add_value(*parser, "--directory", "DIR", *directory, "Where to keep them")
      ->required()
      ->check(CLI::ExistingDirectory.description(""));
  server->add_to(*parser);
  return {parser, [=] {
            const base::Descriptor stop = watch_for_stop();
            Node node = Node::listen(server->address, server->options);
            fmt::print(stderr, "oriel logger: keeping events in {:?}\n", *directory);
            detail::run_logger(node, *directory, stop.get());
            return EXIT_SUCCESS;
          }};
}

}  // namespace oriel::cli
