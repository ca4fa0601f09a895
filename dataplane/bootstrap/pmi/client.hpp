// Talks to a launcher that speaks PMI-1: MPICH's `mpiexec` (Hydra), or `srun --mpi=pmi2`.
#pragma once

#include "dataplane/bootstrap/launched_job.hpp"

namespace oriel::dataplane::pmi {

/// Whether the PMI variables are this process's own, and not left over from an outer launcher.
bool is_inner_launcher();

/// From the first call the process stays the launcher's client until it exits. Throws `bad_option`.
LaunchedJob& job();

}  // namespace oriel::dataplane::pmi
