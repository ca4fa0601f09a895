#include "cli/serve/serve_command.hpp"

#include <fmt/format.h>
#include <poll.h>

#include <oriel/oriel.hpp>

#include "cli/server_options.hpp"
#include "cli/stop_signals.hpp"

namespace oriel::cli {

ServeCommand::ServeCommand(CLI::App& app)
    : parser_(app.add_subcommand("serve", "Export a zero-filled window, until SIGTERM or Ctrl-C")) {
  parser_->add_option("--name", name_, "The name by which clients open it")
      ->required()
      ->type_name("NAME");
  parser_->add_option("--size", size_, "Its bytes, such as 4096 or 64MiB")
      ->required()
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""))
      ->type_name("SIZE");
  add_server_options(*parser_, address_, options_);
  parser_->footer(
      "For example:\n  oriel serve --name board --size 1MiB --listen ./board.sock --key-file key");
}

// It waits inside Oriel, which answers sooner than the standby thread would, and drops any message.
int ServeCommand::run() {
  const base::Descriptor stop = watch_for_stop();
  Node node = Node::listen(address_, options_);
  const auto window = Window<std::byte>::serve(node, name_, size_);
  fmt::print(stderr, "oriel serve: serving {:?}, of {} bytes\n", name_, size_);
  for (pollfd stopping{stop.get(), POLLIN, 0}; ::poll(&stopping, 1, 0) <= 0;) {
    try {
      static_cast<void>(
          node.world().matched_probe(any_source, any_tag, std::chrono::milliseconds(100)));
    } catch (const Error& error) {
      if (error.code() != Errc::timed_out) throw;
    }
  }
  return EXIT_SUCCESS;
}

}  // namespace oriel::cli
