#include "cli/supervisor.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <chrono>
#include <optional>
#include <vector>

#include "cli/failure.hpp"
#include "cli/rank_exit.hpp"
#include "cli/rank_processes.hpp"

namespace oriel::cli {
namespace {

using namespace std::chrono_literals;

/// Failures this close together may have been seen out of order.
constexpr auto settling_time = 100ms;
/// How long ranks have between being asked to end and being killed.
constexpr auto grace_time = 2s;

class Supervisor {
 public:
  Supervisor(const Job& job, const JobDirectory& directory, const Signals& signals, pid_t launcher)
      : signals_(signals), launcher_(launcher), continues_(job.continues), ranks_(job, directory) {}

  void run() {
    watch_while(Clock::time_point::max(),
                [&] { return undisturbed() && (continues_ || failures_.empty()); });
    watch_while(Clock::now() + settling_time, [&] { return undisturbed(); });

    // Whatever ends from here on was ended by this process, and is no cause.
    const std::optional<Failure> failure = verdict();
    end_ranks();
    if (failure) throw Failure(*failure);
  }

 private:
  [[nodiscard]] bool undisturbed() const { return ranks_.any_rank_running() && !interruption_; }

  [[nodiscard]] std::optional<Failure> verdict() const {
    if (!failures_.empty()) return first_cause(failures_).as_failure();
    if (!interruption_) return std::nullopt;
    return Failure(exit_status::of_signal(*interruption_),
                   fmt::format("the job was ended by {}", signal_name(*interruption_)));
  }

  void end_ranks() {
    ranks_.signal_all(interruption_.value_or(SIGTERM));
    ranks_.signal_all(SIGCONT);  // A stopped rank would not hear it.
    watch_while(Clock::now() + grace_time, [&] { return ranks_.any_group_running(); });
  }

  void watch_while(Clock::time_point deadline, auto condition) {
    while (condition()) {
      if (getppid() != launcher_) {
        throw Failure(exit_status::launcher_failed, "the launcher was killed, so the job was too");
      }
      const std::optional<Signal> signal = signals_.next(deadline);
      if (!signal) return;
      handle(*signal);
    }
  }

  void handle(const Signal& signal) {
    switch (signal.number) {
      case SIGCHLD:
        for (const RankExit& ended : ranks_.reap(signal.sender)) {
          if (!ended.failed()) continue;
          failures_.push_back(ended);
          if (continues_ && undisturbed()) {
            fmt::print(stderr, "oriel: {}; the others go on\n", ended.as_failure().what());
          }
        }
        break;
      case SIGTSTP:
      case SIGCONT:
        ranks_.signal_all(signal.number);
        break;
      default:
        // Only the first counts: `timeout`, for one, signals both its child and its process group.
        if (!interruption_) interruption_ = signal.number;
    }
  }

  const Signals& signals_;
  pid_t launcher_;
  bool continues_;
  RankProcesses ranks_;
  std::vector<RankExit> failures_;
  std::optional<int> interruption_;
};

}  // namespace

void supervise(const Job& job, const JobDirectory& directory, const Signals& signals,
               pid_t launcher) {
  // In a session of its own, the job gets no signal but those that are passed on. Rank 0 can still
  // read the terminal, since job control restricts only the terminal's own session.
  checked(setsid(), "cannot start the job's session");
  // Killing the launcher by name must spare the process that cleans up after it.
  checked(prctl(PR_SET_NAME, "job-supervisor"), "cannot name the supervisor");
  // The signal only wakes the watch, which then sees that its parent has changed.
  checked(prctl(PR_SET_PDEATHSIG, SIGCHLD), "cannot tie the supervisor to the launcher");
  directory.create();
  Supervisor(job, directory, signals, launcher).run();
}

}  // namespace oriel::cli
