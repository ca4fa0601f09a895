#include "cli/run/launcher.hpp"

#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "cli/failure.hpp"
#include "cli/run/descendants.hpp"
#include "cli/run/job_directory.hpp"
#include "cli/run/signals.hpp"
#include "cli/run/start_rank.hpp"
#include "cli/run/supervisor.hpp"

namespace oriel::cli {
namespace {

bool in_background_of_terminal() {
  const pid_t foreground = tcgetpgrp(STDIN_FILENO);
  return foreground > 0 && foreground != getpgrp();
}

/// Returns the supervisor's wait status.
int relay_signals_until_exit(const Signals& signals, pid_t supervisor) {
  int wait_status = 0;
  while (checked(waitpid(supervisor, &wait_status, WNOHANG), "cannot wait for the job") == 0) {
    const int signal = signals.next().number;
    if (signal == SIGCHLD || signal == SIGCONT) continue;
    kill(supervisor, signal);
    if (signal == SIGTSTP) {
      Signals::suspend_self();
      kill(supervisor, SIGCONT);
    }
  }
  return wait_status;
}

}  // namespace

int launch(const Job& job) {
  // Input on the terminal is meant for the shell. Rank 0 is in another session, where job control
  // would not stop it from reading.
  if (in_background_of_terminal()) discard_input();

  const Signals signals;
  const JobDirectory directory;
  const pid_t launcher = getpid();
  const pid_t supervisor = checked(fork(), "cannot start the job's supervisor");
  if (supervisor == 0) {
    supervise(job, directory, signals, launcher);
    return EXIT_SUCCESS;
  }

  const int wait_status = relay_signals_until_exit(signals, supervisor);
  if (WIFEXITED(wait_status)) return WEXITSTATUS(wait_status);
  kill_session(supervisor);
  throw Failure(exit_status::launcher_failed, fmt::format("the job's supervisor was killed by {}",
                                                          signal_name(WTERMSIG(wait_status))));
}

}  // namespace oriel::cli
