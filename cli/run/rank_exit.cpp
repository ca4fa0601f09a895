#include "cli/run/rank_exit.hpp"

#include <fmt/format.h>
#include <sys/wait.h>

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

}  // namespace oriel::cli
