// Finds and kills the processes that a job leaves running.
#pragma once

#include <sys/types.h>

namespace oriel::cli {

/// While it lives, this process is a subreaper: it adopts its orphaned descendants, so none escapes
/// by forking or by starting a session. The destructor kills and reaps them all.
class DescendantGuard {
 public:
  DescendantGuard();
  DescendantGuard(const DescendantGuard&) = delete;
  DescendantGuard& operator=(const DescendantGuard&) = delete;
  ~DescendantGuard();
};

/// Whether this process has an unreaped child in the process group. If so, the group's id cannot
/// have been reused.
bool has_child_in_group(pid_t group) noexcept;

/// Kills every process of a session, for when the process with the `DescendantGuard` has died.
void kill_session(pid_t session);

}  // namespace oriel::cli
