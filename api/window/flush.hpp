// Waiting until an epoch's operations are complete.
#pragma once

#include "api/window/epochs.hpp"

namespace oriel::detail {

/// `not_attached` means that all is complete, but that a target has skipped something. After any
/// other failure the epoch has let go of its buffers.
Failure await_flush(EpochName name, Reach reach, Deadline deadline);

}  // namespace oriel::detail
