// What the subcommands that run a server share: the listening flags, and the signals to stop.
#pragma once

#include <sys/signalfd.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <oriel/node.hpp>

#include "base/descriptor.hpp"
#include "cli/failure.hpp"
#include "cli/subcommands.hpp"

namespace oriel::cli {

struct ServerFlags {
  void add_to(CLI::App& parser) {
    add_value(parser, "--listen", "ADDRESS", address,
              "HOST:PORT, @NAME, or a socket's path with a '/' in it\n(default: $ORIEL_LISTEN)");
    add_value(parser, "--key-file", "FILE", options.key_file, "The key (default: $ORIEL_KEY_FILE)");
    add_value(parser, "--wire", "WIRE", options.wire,
              "The wire for HOST:PORT: udp[:IFACE|:CIDR], af_xdp:IFACE,\n"
              "af_packet:IFACE or pci:ADDRESS,ip=CIDR\n(default: $ORIEL_WIRE, or else udp)");
  }

  std::string address;
  Options options;
};

/// A descriptor that is readable after SIGTERM or SIGINT. Call it before any thread starts.
inline base::Descriptor watch_for_stop() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT}) sigaddset(&signals, number);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);  // the reader of stderr may exit first
  return base::Descriptor(checked(signalfd(-1, &signals, SFD_CLOEXEC), "cannot watch for signals"));
}

}  // namespace oriel::cli
