// The dataplane process: its cores, its socket, and an attendant for each program.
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
  /// Programs can attach from when this returns. Throws as `Node` does.
  Daemon(const detail::DaemonOptions& options, std::function<void(const std::string&)> log);
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;
  /// Drains.
  ~Daemon();

  /// Lets programs in until `stop` can be read.
  void serve(int stop);

 private:
  /// Stops all cores before it destroys any, since they wake each other.
  struct Cores : std::vector<std::unique_ptr<Core>> {
    ~Cores() {
      for (const auto& core : *this) core->stop();
    }
  };

  void let_in(base::Descriptor socket);
  [[nodiscard]] Core& least_busy_core() const;

  std::size_t max_clients_;
  std::vector<int> cpus_;
  std::optional<std::string> telemetry_;
  std::unique_ptr<drivers::PublicSocket> socket_;  // before the wire, which a second daemon spares
  Network network_;
  Cores cores_;
  DaemonContext house_;
  std::list<ControlThread> attendants_;
  std::uint64_t callers_ = 0;
  std::optional<telemetry::Publication> publication_;
};

}  // namespace oriel::dataplane
