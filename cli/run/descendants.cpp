#include "cli/run/descendants.hpp"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>
#include <vector>

#include "cli/failure.hpp"
#include "cli/processes.hpp"

namespace oriel::cli {
namespace {

bool has_child(idtype_t kind, pid_t id) noexcept {
  siginfo_t unused{};
  return waitid(kind, id, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
}

// Not every kernel is built with /proc/PID/task/TID/children, so this tries every process.
/// Returns whether there was any child that this process is allowed to kill.
bool kill_and_reap_children() {
  std::vector<pid_t> killed;
  for (const pid_t process : all_processes()) {
    if (has_child(P_PID, process) && kill(process, SIGKILL) == 0) killed.push_back(process);
  }
  for (const pid_t child : killed) waitpid(child, nullptr, 0);
  return !killed.empty();
}

}  // namespace

DescendantGuard::DescendantGuard() {
  checked(prctl(PR_SET_CHILD_SUBREAPER, 1), "cannot adopt the job's orphans");
}

DescendantGuard::~DescendantGuard() {
  // The children of each process that dies become this one's.
  while (has_child(P_ALL, 0) && kill_and_reap_children()) {
  }
}

bool has_child_in_group(pid_t group) noexcept { return has_child(P_PGID, group); }

void kill_session(pid_t session) {
  // A process may fork during a pass, so passes repeat until one finds no new process.
  std::set<pid_t> killed;
  for (bool found = true; found;) {
    found = false;
    for (const pid_t process : all_processes()) {
      if (getsid(process) != session || !killed.insert(process).second) continue;
      kill(process, SIGKILL);
      found = true;
    }
  }
}

}  // namespace oriel::cli
