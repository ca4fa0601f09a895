#include "cli/run/supervisor.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <chrono>
#include <optional>

#include "cli/failure.hpp"
#include "cli/run/rank_processes.hpp"
#include "cli/run/recovery_directory.hpp"
#include "cli/run/root_cause.hpp"

namespace oriel::cli {
namespace {

using namespace std::chrono_literals;

/// How long ranks have between being asked to end and being killed.
constexpr auto grace_time = 2s;
/// How often the control page is checked for a rank's request to abort the job.
constexpr auto abort_check_interval = 200ms;

class Supervisor {
 public:
  Supervisor(const Job& job, const JobDirectory& directory, const Signals& signals, pid_t launcher)
      : signals_(signals),
        launcher_(launcher),
        job_(job),
        logs_(job.recovery ? std::make_unique<RecoveryDirectory>(job, directory) : nullptr),
        ranks_(job, directory),
        root_cause_(directory) {}

  void run() {
    const auto goes_on = [&] {
      return is_running() && (job_.continues || !root_cause_.has_failures()) &&
             abort_reason().empty();
    };
    while (goes_on()) {
      watch_while(logs_ ? Clock::now() + abort_check_interval : Clock::time_point::max(), goes_on);
    }
    is_ending_ = true;
    await_rank_at_fault();
    watch_while(Clock::now() + settling_time, [&] { return is_running(); });

    // Any rank that ends from here on was ended by this process, so it cannot be the root cause.
    const std::optional<Failure> failure = job_failure();
    if (logs_ && failure && !interruption_) logs_->keep();
    end_ranks();
    if (failure) throw Failure(*failure);
  }

 private:
  [[nodiscard]] bool is_running() const { return !ranks_.running().empty() && !interruption_; }

  [[nodiscard]] std::string abort_reason() const {
    return logs_ ? logs_->control_page().abort_reason() : "";
  }

  [[nodiscard]] std::optional<Failure> job_failure() const {
    if (!abort_reason().empty()) return Failure(EXIT_FAILURE, abort_reason());
    if (root_cause_.has_failures()) return root_cause_.first_cause().as_failure();
    if (!interruption_) return std::nullopt;
    return Failure(exit_status::of_signal(*interruption_),
                   fmt::format("the job was ended by {}", signal_name(*interruption_)));
  }

  /// Polls, because no signal says that a rank's exit record has changed.
  void await_rank_at_fault() {
    const auto is_in_doubt = [&] {
      return is_running() && abort_reason().empty() &&
             Clock::now() < root_cause_.wait_until(ranks_.running());
    };
    while (is_in_doubt()) watch_while(Clock::now() + settling_time, is_in_doubt);
  }

  void end_ranks() {
    ranks_.signal_all(interruption_.value_or(SIGTERM));
    ranks_.signal_all(SIGCONT);  // a stopped rank would not handle the first signal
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

  /// Restarts the rank if it can. If not, no other rank can be restarted later either, since a
  /// replay would need this one's messages.
  bool recover(const RankExit& ended) {
    const int restarts = ranks_.restarts_of(ended.rank);
    const int most = job_.recovery->max_restarts;
    if (ended.was_killed() && !is_ending_ && !interruption_ && !root_cause_.has_failures()) {
      const bool returns = restarts < most && logs_->control_page().announce_restart(ended.rank);
      fmt::print(stderr, "oriel: {}; {}\n", ended.as_failure().what(),
                 returns           ? fmt::format("restart {} of {}", restarts + 1, most)
                 : restarts < most ? "it cannot be restarted, since some rank has left the job"
                                   : fmt::format("it has had all of its {} restarts", most));
      if (returns) {
        ranks_.restart(ended.rank);
        return true;
      }
    }
    logs_->control_page().mark_done(ended.rank);
    logs_->control_page().make_final();
    return false;
  }

  void handle(const Signal& signal) {
    switch (signal.number) {
      case SIGCHLD:
        for (const RankExit& ended : ranks_.reap(signal.sender)) {
          if ((logs_ && recover(ended)) || !ended.failed()) continue;
          root_cause_.add(ended);
          if (job_.continues && is_running()) {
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
  const Job& job_;
  std::unique_ptr<RecoveryDirectory> logs_;  // outlives the ranks
  bool is_ending_ = false;
  RankProcesses ranks_;
  RootCause root_cause_;
  std::optional<int> interruption_;
};

}  // namespace

void supervise(const Job& job, const JobDirectory& directory, const Signals& signals,
               pid_t launcher) {
  // In a session of its own, the job gets only the signals that are forwarded. Rank 0 can still
  // read the terminal, since job control restricts only the terminal's own session.
  checked(setsid(), "cannot start the job's session");
  // Killing the launcher by name must spare the process that cleans up after it.
  checked(prctl(PR_SET_NAME, "job-supervisor"), "cannot name the supervisor");
  // The signal only wakes `watch_while`, which then sees that the parent has changed.
  checked(prctl(PR_SET_PDEATHSIG, SIGCHLD), "cannot tie the supervisor to the launcher");
  directory.create();
  Supervisor(job, directory, signals, launcher).run();
}

}  // namespace oriel::cli
