// Finds and kills the processes that a job leaves running.
#pragma once

#include <sys/types.h>

namespace oriel::cli {

/// While it lives, this process adopts its orphaned descendants, so that none can slip away by
/// forking or by starting a session. Its destructor kills and reaps them all.
class DescendantGuard {
 public:
  DescendantGuard();
  DescendantGuard(const DescendantGuard&) = delete;
  DescendantGuard& operator=(const DescendantGuard&) = delete;
  ~DescendantGuard();
};

/// Whether this process has an unreaped child in the process group. If so, the group's number
/// cannot have passed to a stranger.
bool has_child_in_group(pid_t group) noexcept;

/// Kills the members of a session: the best that can be done once its guard is dead.
void kill_session(pid_t session);

}  // namespace oriel::cli
