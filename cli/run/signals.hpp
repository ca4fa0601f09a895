// Turns signals into events that the launcher and its supervisor wait for, with no handlers.
#pragma once

#include <chrono>
#include <csignal>
#include <optional>
#include <string>

namespace oriel::cli {

using Clock = std::chrono::steady_clock;

struct Signal {
  int number;
  /// For SIGCHLD, the earliest child to change since the last one was taken.
  pid_t sender;
};

/// The signals that end, suspend or resume a job, and SIGCHLD.
class Signals {
 public:
  /// Blocks them for the rest of the process's life, so that a late one cannot interrupt clean-up.
  Signals();

  /// Takes the next signal, or nothing once `deadline` has passed.
  [[nodiscard]] std::optional<Signal> next(Clock::time_point deadline) const;
  [[nodiscard]] Signal next() const;

  /// Undoes the blocking, in a child that is about to execute another program.
  static void unblock_all() noexcept;

  /// Stops this process as Ctrl-Z would, and returns when it is resumed.
  static void suspend_self() noexcept;

 private:
  sigset_t watched_{};
};

/// Such as `SIGSEGV (Segmentation fault)`.
std::string signal_name(int number);

}  // namespace oriel::cli
