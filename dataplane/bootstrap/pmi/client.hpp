// Talks to a launcher that speaks PMI-1: MPICH's `mpiexec` (Hydra), or `srun --mpi=pmi2`.
#pragma once

#include "dataplane/bootstrap/launcher_client.hpp"

namespace oriel::dataplane::pmi {

/// Whether the PMI variables are this process's own, and not left over from an outer launcher.
bool is_within_reach();

/// From the first call the process stays the launcher's client until it exits. Throws `bad_option`.
LauncherClient& client();

}  // namespace oriel::dataplane::pmi
