// The processes of a running job, by rank, and how they end.
#pragma once

#include <sys/types.h>

#include <vector>

#include "cli/failure.hpp"
#include "cli/run/descendants.hpp"
#include "cli/run/job.hpp"
#include "cli/run/job_directory.hpp"
#include "cli/run/signals.hpp"

namespace oriel::cli {

struct RankExit {
  int rank;
  int wait_status;
  Clock::time_point time;  ///< When the supervisor reaped it.

  [[nodiscard]] bool failed() const noexcept { return wait_status != 0; }
  /// Whether a signal other than SIGABRT ended it.
  [[nodiscard]] bool was_killed() const noexcept;
  [[nodiscard]] Failure as_failure() const;
};

/// Owns every child of this process. Destroying it kills the ranks and all that they started.
class RankProcesses {
 public:
  /// Starts every rank.
  RankProcesses(const Job& job, const JobDirectory& directory);

  [[nodiscard]] int restarts_of(int rank) const { return ranks_[rank].restarts; }
  /// Kills what is left of a rank that has ended, and starts it again.
  void restart(int rank);

  /// Signals each rank's process group, so that a program under a wrapper gets the signal too.
  void signal_all(int signal) const;

  /// Reaps the ranks that have ended, without waiting. `earliest` is reaped first, because the
  /// kernel returns children by age and not by time of death.
  std::vector<RankExit> reap(pid_t earliest);

  [[nodiscard]] std::vector<int> running() const;
  /// Also counts a program that has outlived its wrapper.
  [[nodiscard]] bool any_group_running() const;

 private:
  struct Process {
    pid_t id;
    int restarts = 0;
    bool running = true;
  };

  const Job& job_;
  const JobDirectory& directory_;
  DescendantGuard guard_;
  std::vector<Process> ranks_;
};

}  // namespace oriel::cli
