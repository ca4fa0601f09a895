// The launcher process, which represents a job in the user's shell while a supervisor runs it.
//
//   shell ── launcher ── supervisor ─┬─ rank 0
//                        (a session) └─ rank 1 ...  (a process group each)
//
// There are two processes so that either can be killed with SIGKILL, and the other cleans up.
#pragma once

#include "cli/run/job.hpp"

namespace oriel::cli {

/// Returns the status to exit with, or throws `Failure`. Like `fork`, it does so in both processes,
/// and each must then exit.
int launch(const Job& job);

}  // namespace oriel::cli
