// A node's options, completed from the environment and checked.
#pragma once

#include <cstddef>
#include <optional>
#include <oriel/node.hpp>
#include <string>
#include <vector>

#include "dataplane/bootstrap/rejoin_state.hpp"
#include "drivers/fault_injector.hpp"
#include "drivers/inet/socket_address.hpp"
#include "transport/connection.hpp"

namespace oriel::dataplane {

class LaunchedJob;

/// The most ranks of a server, itself included, and of a job that uses a dataplane process.
inline constexpr int most_served_ranks = 4096;

struct Config {
  transport::Role role = transport::Role::rank;
  std::string address;  ///< A server's. Empty in a job.
  /// What that address resolves to, unless it is local.
  std::vector<drivers::inet::SocketAddress> server_addresses;
  std::string wire;
  bool standby = true;
  bool spins = false;      ///< Whether waiting threads and a pinned engine never yield or sleep.
  std::vector<int> cores;  ///< For pinned engines. Empty in the other progress modes.
  std::string dataplane;   ///< The daemon's socket. Empty in the other progress modes.
  std::string fault_list;
  drivers::Faults faults;
  Rank rank = 0;
  int size = 1;
  std::string key;
  std::string job_directory;
  LaunchedJob* launcher = nullptr;  ///< Set if the ranks exchange addresses through it.
  Gather gather;                    ///< Likewise.
  std::string root;                 ///< Likewise: rank 0's `HOST:PORT`.
  std::function<void()> while_waiting;
  Duration join_timeout{};
  transport::LivenessConfig liveness;
  std::size_t unexpected_limit = 0;
  std::optional<std::size_t> pool_frames;  ///< The default depends on the wire.
  std::optional<std::string> telemetry;    ///< For `start_telemetry`.
  WindowOptions window;                    ///< Every field is set.
  std::string recovery_directory;          ///< Empty unless the launcher restarts killed ranks.
  std::string logger;                      ///< Its address, if it is not the launcher.
  Options logger_options;
  RejoinState* rejoin_state = nullptr;

  /// Throws `bad_option`.
  static Config from(const Options& options, transport::Role role = transport::Role::rank,
                     std::string_view address = {});

  [[nodiscard]] Bytes secret() const noexcept { return std::as_bytes(std::span(key)); }
  /// Whether the server's address is a Unix socket, which needs no wire and no dataplane.
  [[nodiscard]] bool has_local_address() const noexcept {
    return address.starts_with('@') || address.find('/') != std::string::npos;
  }

  // The steps of `from` that find the node's job or service, in membership.cpp.

  /// Runs before any option is checked, so that a rank which then fails does not keep the
  /// launcher's other ranks waiting. It waits for no rank.
  void choose_launcher(const Options& options);
  void choose_job(const Options& options);
  void choose_service(const Options& options, std::string_view given_address);
};

/// Reads milliseconds. Throws `bad_option`.
Duration parse_peer_timeout(std::string_view text);
/// Reads `on`, `off` or a directory's path. Throws `bad_option`, naming `what`.
std::optional<std::string> parse_telemetry(std::string_view what, const std::string& text);

}  // namespace oriel::dataplane
