// Watches a job's ranks, and decides when and how the job ends.
#pragma once

#include <sys/types.h>

#include "cli/run/job.hpp"
#include "cli/run/job_directory.hpp"
#include "cli/run/signals.hpp"

namespace oriel::cli {

/// For a fresh child of `launcher`: creates the directory and runs the job, ending it at once if
/// `launcher` dies. Throws `Failure` unless every rank succeeds. No descendant is ever left.
void supervise(const Job& job, const JobDirectory& directory, const Signals& signals,
               pid_t launcher);

}  // namespace oriel::cli
