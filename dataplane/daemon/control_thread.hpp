// The thread that attaches and detaches one client. It does all that blocks, so that no core does.
#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "dataplane/daemon/core.hpp"

namespace oriel::dataplane {

/// What all control threads share.
struct DaemonContext {
  Network& network;
  std::size_t arena_quota;
  std::function<void(const std::string&)> log;
  base::Descriptor finished;               ///< An eventfd that each writes as it finishes.
  std::atomic<std::size_t> undrained = 0;  ///< Sessions that may have more to send.
  std::atomic<bool> is_stopping = false;
};

class ControlThread {
 public:
  /// `number` identifies the client in the log and in telemetry.
  ControlThread(DaemonContext& context, Core& core, base::Descriptor socket, std::uint64_t number);
  ~ControlThread() { thread_.join(); }

  [[nodiscard]] const Core& core() const noexcept { return core_; }
  [[nodiscard]] bool has_finished() const noexcept { return has_finished_; }
  /// Makes it drain the session and finish. The client notices nothing until then.
  void request_stop() const noexcept { ::shutdown(socket_.get(), SHUT_RD); }

 private:
  void run() noexcept;
  void attach(ControlSocket& control);
  void serve(ClientSession::Client client, const base::Descriptor& memfd,
             const ControlSocket& control);
  /// Waits until the client has gone or, if `or_stop`, until `request_stop`. False after a timeout.
  [[nodiscard]] bool await_end(bool or_stop, int milliseconds) const noexcept;
  void detach(ClientSession& session);
  void log_error(std::string_view message) const;

  DaemonContext& context_;
  Core& core_;
  base::Descriptor socket_;
  std::uint64_t number_;
  pid_t process_;
  base::Descriptor pidfd_;  // EOF is not enough: a child of a bare `clone` may keep the socket open
  std::atomic<bool> has_finished_ = false;
  std::thread thread_;
};

}  // namespace oriel::dataplane
