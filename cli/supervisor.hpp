// Watches a job's ranks, and decides when and how the job ends.
#pragma once

#include <sys/types.h>

#include "cli/job.hpp"
#include "cli/job_directory.hpp"
#include "cli/signals.hpp"

namespace oriel::cli {

/// Runs the job in a fresh child of `launcher`, and ends it at once if `launcher` dies. Returns if
/// every rank succeeded, and otherwise throws `Failure`. Either way, no descendant is left.
void supervise(const Job& job, const JobDirectory& directory, const Signals& signals,
               pid_t launcher);

}  // namespace oriel::cli
