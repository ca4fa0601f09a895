// The settings of `oriel dataplane`, and the one call by which the command runs it.
#pragma once

#include <cstddef>
#include <functional>
#include <oriel/error.hpp>
#include <string>

namespace oriel::detail {

inline constexpr const char* default_dataplane_socket = "/run/oriel/dataplane.sock";

/// The texts are checked when it starts. docs/dataplane.md describes each.
struct DaemonOptions {
  std::string wire;
  std::string cores;
  std::string socket = default_dataplane_socket;
  std::string socket_mode = "0660";
  std::string socket_group;
  std::string telemetry = "on";
  bool spin = false;
  std::size_t max_clients = 256;
  std::size_t client_memory_mib = 16 << 10;
  std::size_t pool_frames = 8192;
};

/// Serves until the descriptor `stop` can be read, and then drains. Any thread may call `log`, with
/// one line. It is exported for the `oriel` command of this release alone. Throws as `Node` does.
ORIEL_API void run_dataplane(const DaemonOptions& options, int stop,
                             const std::function<void(const std::string&)>& log);

}  // namespace oriel::detail
