#include "cli/run/rank_processes.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "cli/run/start_rank.hpp"

namespace oriel::cli {

bool RankExit::was_killed() const noexcept {
  // A wrapper that waits for the real program reports its signal the way a shell does.
  const int signal = WIFSIGNALED(wait_status)
                         ? WTERMSIG(wait_status)
                         : WEXITSTATUS(wait_status) - exit_status::of_signal(0);
  return signal > 0 && signal < NSIG && signal != SIGABRT;
}

Failure RankExit::as_failure() const {
  if (WIFSIGNALED(wait_status)) {
    const int signal = WTERMSIG(wait_status);
    return {exit_status::of_signal(signal),
            fmt::format("rank {} was killed by {}", rank, signal_name(signal))};
  }
  const int status = WEXITSTATUS(wait_status);
  return {status, fmt::format("rank {} exited with status {}", rank, status)};
}

RankProcesses::RankProcesses(const Job& job, const JobDirectory& directory)
    : job_(job), directory_(directory) {
  for (int rank = 0; rank < job.size; ++rank) ranks_.push_back({start_rank(job, directory, rank)});
}

// The rank's old process group must be gone first, or two processes could write its logs.
void RankProcesses::restart(int rank) {
  Process& process = ranks_[rank];
  while (has_child_in_group(process.id)) {
    killpg(process.id, SIGKILL);
    waitpid(-process.id, nullptr, 0);
  }
  process = {start_rank(job_, directory_, rank, process.restarts + 1), process.restarts + 1};
}

void RankProcesses::signal_all(int signal) const {
  for (const Process& rank : ranks_) {
    if (has_child_in_group(rank.id)) killpg(rank.id, signal);
  }
}

std::vector<RankExit> RankProcesses::reap(pid_t earliest) {
  std::vector<RankExit> exits;
  const Clock::time_point now = Clock::now();
  const auto reap_one = [&](pid_t wanted) {
    int wait_status = 0;
    const pid_t child = waitpid(wanted, &wait_status, WNOHANG);
    const auto rank = std::ranges::find(ranks_, child, &Process::id);
    if (rank != ranks_.end() && rank->running) {
      rank->running = false;
      exits.push_back({static_cast<int>(rank - ranks_.begin()), wait_status, now});
    }
    return child > 0;
  };

  constexpr pid_t any_child = -1;
  reap_one(earliest);
  while (reap_one(any_child)) {
  }
  return exits;
}

std::vector<int> RankProcesses::running() const {
  std::vector<int> running;
  for (int rank = 0; rank < job_.size; ++rank) {
    if (ranks_[rank].running) running.push_back(rank);
  }
  return running;
}

bool RankProcesses::any_group_running() const {
  return std::ranges::any_of(ranks_, has_child_in_group, &Process::id);
}

}  // namespace oriel::cli
