// The flags of a command that listens for clients.
#pragma once

#include <CLI/CLI.hpp>
#include <oriel/node.hpp>
#include <string>

namespace oriel::cli {

inline void add_server_options(CLI::App& parser, std::string& address, Options& options) {
  parser
      .add_option("--listen", address,
                  "IP:PORT, @NAME, or a socket's path with a '/' in it\n(default: $ORIEL_LISTEN)")
      ->type_name("ADDRESS");
  parser.add_option("--key-file", options.key_file, "The key (default: $ORIEL_KEY_FILE)")
      ->type_name("FILE");
  parser.add_option("--wire", options.wire, "The wire for IP:PORT (default: $ORIEL_WIRE)")
      ->type_name("WIRE");
}

}  // namespace oriel::cli
