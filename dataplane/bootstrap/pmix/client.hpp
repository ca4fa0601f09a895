// Talks to the PMIx server of the `mpirun` or `srun` that started this process.
#pragma once

#include "dataplane/bootstrap/launcher_client.hpp"

namespace oriel::dataplane::pmix {

/// From the first call the process stays PMIx's client until it exits. Throws `bad_option`.
LauncherClient& client();

}  // namespace oriel::dataplane::pmix
