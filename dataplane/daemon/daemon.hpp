// The dataplane process: its cores, its socket, and a control thread for each client.
#pragma once

#include <list>
#include <memory>
#include <optional>

#include "dataplane/daemon/control_thread.hpp"
#include "dataplane/daemon/options.hpp"
#include "drivers/public_socket.hpp"
#include "telemetry/telemetry.hpp"

namespace oriel::dataplane {

class Daemon {
 public:
  /// Clients can attach once this returns. Throws as `Node` does.
  Daemon(const detail::DaemonOptions& options, std::function<void(const std::string&)> log);
  /// Drains every session.
  ~Daemon();

  /// Accepts clients until the descriptor `stop` is readable.
  void serve(int stop);

 private:
  /// Stops all cores before it destroys any, since they wake each other.
  struct Cores : std::vector<std::unique_ptr<Core>> {
    ~Cores() {
      for (const auto& core : *this) core->stop();
    }
  };

  void accept(base::Descriptor socket);
  [[nodiscard]] Core& least_busy_core() const;

  std::size_t max_clients_;
  std::vector<int> cpus_;
  std::optional<std::string> telemetry_;
  // Before `network_`, so that a second daemon at this socket fails before it touches the wire.
  std::unique_ptr<drivers::PublicSocket> socket_;
  Network network_;
  Cores cores_;
  DaemonContext context_;
  std::list<ControlThread> control_threads_;
  std::uint64_t clients_accepted_ = 0;
  std::optional<telemetry::Publication> publication_;
};

}  // namespace oriel::dataplane
