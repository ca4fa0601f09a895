// The dataplane's settings, each of which is both a flag and a key in its file.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "dataplane/daemon/options.hpp"

namespace oriel::cli {

struct Range {
  std::size_t least = 0;
  std::size_t most = 0;
};

/// Calls `visit(key, field, help)` for each setting. A number has its `Range` as a fourth argument.
template <class Visit>
void visit_settings(detail::DaemonOptions& options, Visit visit) {
  visit("wire", options.wire,
        "The wire to own, as in 'oriel run --wire': auto and udp need no privilege");
  visit("cores", options.cores, "The cores to poll on, such as 2-3,6");
  visit("socket", options.socket, "Where programs attach");
  visit("socket_mode", options.socket_mode, "The socket's permissions, which say who may attach");
  visit("socket_group", options.socket_group, "The socket's group");
  visit("spin", options.spin, "Poll without rest, even when idle");
  visit("max_clients", options.max_clients, "How many programs may be attached", Range{1, 4096});
  visit("client_memory_mib", options.client_memory_mib, "What each may share with the dataplane",
        Range{1, 1 << 24});
  visit("pool_frames", options.pool_frames, "Frame buffers for each core", Range{1024, 1 << 20});
  visit("telemetry", options.telemetry, "on, off, or a directory for the telemetry socket");
}

/// Checks all of a TOML file, and sets those of its keys that are not `overridden`. Throws
/// `Failure`.
void read_settings(const std::string& path, detail::DaemonOptions& options,
                   const std::function<bool(std::string_view)>& overridden);

}  // namespace oriel::cli
