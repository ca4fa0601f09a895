// Starts one rank: its environment, its core, its input and its program.
#pragma once

#include <sys/types.h>

#include "cli/run/job.hpp"
#include "cli/run/job_directory.hpp"

namespace oriel::cli {

/// Returns once the program is executing. It leads a new process group, and is killed if the
/// caller dies. Throws `Failure` if it cannot be run.
pid_t start_rank(const Job& job, const JobDirectory& directory, int rank, int restarts = 0);

/// Replaces this process's standard input with `/dev/null`.
void discard_input();

}  // namespace oriel::cli
