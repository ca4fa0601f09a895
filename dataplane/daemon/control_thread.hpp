// The thread that sees one program in and out, so that no core ever waits for it.
#pragma once

#include <atomic>
#include <functional>
#include <thread>

#include "dataplane/daemon/core.hpp"

namespace oriel::dataplane {

/// What all attendants have in common.
struct DaemonContext {
  Network& network;
  std::size_t arena_quota;
  std::function<void(const std::string&)> log;
  base::Descriptor finished;               ///< Each writes to it as it finishes.
  std::atomic<std::size_t> undrained = 0;  ///< The desks that may still have something to send.
  std::atomic<bool> is_stopping = false;
};

class ControlThread {
 public:
  /// `number` tells its program from the others.
  ControlThread(DaemonContext& house, Core& core, base::Descriptor socket, std::uint64_t number);
  ControlThread(const ControlThread&) = delete;
  ControlThread& operator=(const ControlThread&) = delete;
  ~ControlThread() { thread_.join(); }

  [[nodiscard]] const Core& core() const noexcept { return core_; }
  [[nodiscard]] bool has_finished() const noexcept { return has_finished_; }
  /// Has it drain and finish. The program notices nothing until then.
  void dismiss() const noexcept { ::shutdown(socket_.get(), SHUT_RD); }

 private:
  void attend() noexcept;
  void admit(ControlSocket& program);
  void serve(ClientSession::Program program, const base::Descriptor& line,
             const ControlSocket& conversation);
  /// Waits until the program has gone or, if `or_dismissal`, until that. False after a timeout.
  [[nodiscard]] bool await_end(bool or_dismissal, int milliseconds) const noexcept;
  void see_out(ClientSession& desk);
  void complain(std::string_view words) const;

  DaemonContext& house_;
  Core& core_;
  base::Descriptor socket_;
  std::uint64_t number_;
  pid_t process_;
  base::Descriptor exit_;  // a child of a bare `clone` may keep the socket open
  std::atomic<bool> has_finished_ = false;
  std::thread thread_;
};

}  // namespace oriel::dataplane
