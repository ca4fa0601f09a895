// Recognises, from the environment, the launcher that started this process.
#pragma once

#include "dataplane/bootstrap/launched_job.hpp"

namespace oriel::dataplane {

/// The launcher's job, which lasts as long as the process, or null for a process on its own. Throws
/// `bad_option` under a launcher that started several processes and cannot be joined.
LaunchedJob* find_launched_job();

}  // namespace oriel::dataplane
