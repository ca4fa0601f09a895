// The processes of a running job, by rank.
#pragma once

#include <sys/types.h>

#include <vector>

#include "cli/run/descendants.hpp"
#include "cli/run/job.hpp"
#include "cli/run/job_directory.hpp"
#include "cli/run/rank_exit.hpp"

namespace oriel::cli {

/// Owns every child of this process. Destroying it kills the ranks and all that they started.
class RankProcesses {
 public:
  /// Starts every rank.
  RankProcesses(const Job& job, const JobDirectory& directory);

  [[nodiscard]] int restarts_of(int rank) const { return ranks_[rank].restarts; }
  /// Kills what is left of a rank that has ended, and starts it again.
  void restart(int rank);

  /// Signals each rank's process group, so that a program under a wrapper hears it too.
  void signal_all(int signal) const;

  /// Collects the ranks that have ended, without waiting. The kernel lists children by age and not
  /// by time of death, so the one known to have ended first is named.
  std::vector<RankExit> reap(pid_t earliest);

  [[nodiscard]] std::vector<int> running() const;
  [[nodiscard]] bool any_rank_running() const;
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
