// A node's options, completed from the environment and checked.
#pragma once

#include <cstddef>
#include <optional>
#include <oriel/node.hpp>
#include <string>
#include <vector>

#include "dataplane/bootstrap/rejoin_state.hpp"
#include "drivers/fault_injector.hpp"
#include "transport/connection.hpp"

namespace oriel::dataplane {

class LaunchedJob;

/// Of a server's, itself included, and of a job's in the `dataplane` seat.
inline constexpr int most_served_ranks = 4096;

struct Config {
  transport::Role role = transport::Role::rank;
  std::string address;  ///< A server's. Empty in a job.
  std::string wire;
  bool standby = true;
  std::vector<int> cores;  ///< For pinned engines. None in the other seats.
  std::string dataplane;   ///< Its socket. Empty in the other seats.
  std::string fault_list;
  drivers::Faults faults;
  Rank rank = 0;
  int size = 1;
  std::string key;
  std::string job_directory;
  LaunchedJob* launcher = nullptr;  ///< Set if the ranks meet through it.
  Gather gather;                    ///< Or through this.
  std::function<void()> while_waiting;
  Duration join_timeout{};
  transport::LivenessConfig liveness;
  std::size_t unexpected_limit = 0;
  std::size_t pool_frames = 0;
  std::optional<std::string> telemetry;  ///< For `start_telemetry`.
  WindowOptions window;                  ///< Every field is set.
  std::string recovery_directory;        ///< Empty unless the launcher restarts killed ranks.
  std::string logger;                    ///< Its address, if it is not the launcher.
  Options logger_options;
  RejoinState* rejoin_state = nullptr;

  /// Throws `bad_option`.
  static Config from(const Options& options, transport::Role role = transport::Role::rank,
                     std::string_view address = {});

  [[nodiscard]] Bytes secret() const noexcept { return std::as_bytes(std::span(key)); }
  /// Whether the server is at a Unix socket. That takes no wire, and no dataplane.
  [[nodiscard]] bool has_local_address() const noexcept {
    return address.starts_with('@') || address.find('/') != std::string::npos;
  }
};

/// Reads milliseconds. Throws `bad_option`.
Duration parse_peer_timeout(std::string_view text);
/// Reads `on`, `off` or a directory's path. Throws `bad_option`, naming `what`.
std::optional<std::string> parse_telemetry(std::string_view what, const std::string& text);

}  // namespace oriel::dataplane
