// `oriel serve`: a server with one named window.
#include <poll.h>

#include <oriel/oriel.hpp>

#include "cli/server.hpp"
#include "cli/subcommands.hpp"

namespace oriel::cli {
namespace {

struct ServeFlags : ServerFlags {
  std::string name;
  std::size_t size = 0;
};

// It waits in a probe, so that this thread polls the engine: that answers sooner than the standby
// thread would. Any message that a client sends is dropped.
int serve(const ServeFlags& flags) {
  const base::Descriptor stop = watch_for_stop();
  Node node = Node::listen(flags.address, flags.options);
  const auto window = Window<std::byte>::serve(node, flags.name, flags.size);
  fmt::print(stderr, "oriel serve: serving {:?}, of {} bytes\n", flags.name, flags.size);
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

}  // namespace

Subcommand add_serve(CLI::App& app) {
  const auto flags = std::make_shared<ServeFlags>();
  CLI::App* parser =
      app.add_subcommand("serve", "Export a zero-filled window, until SIGTERM or Ctrl-C");
  add_value(*parser, "--name", "NAME", flags->name, "The name by which clients open it")
      ->required();
  add_value(*parser, "--size", "SIZE", flags->size, "Its bytes, such as 4096 or 64MiB")
      ->required()
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/true).description(""));
  flags->add_to(*parser);
  parser->footer(
      "For example:\n  oriel serve --name board --size 1MiB --listen localhost:7000 --key-file "
      "key");
  return {parser, [flags] { return serve(*flags); }};
}

}  // namespace oriel::cli
