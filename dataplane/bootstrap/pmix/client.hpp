// Talks to the PMIx server of the `mpirun` or `srun` that started this process.
#pragma once

#include "dataplane/bootstrap/launched_job.hpp"

namespace oriel::dataplane::pmix {

/// From the first call the process stays PMIx's client until it exits. Throws `bad_option`.
LaunchedJob& job();

}  // namespace oriel::dataplane::pmix
