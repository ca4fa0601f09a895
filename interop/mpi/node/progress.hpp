// Mutual progress: a program that waits in the host polls Oriel, and the other way round.
#pragma once

#include <mpi.h>

#include <string>

namespace oriel::mpi {

/// Hooks into the host's progress loop. Call it once the host has started, before the others.
void start_progress();
/// For `MPI_Finalize`, after the last `progress_host`.
void stop_progress() noexcept;

/// The node's `progress` option, or nothing to leave that to the environment.
std::string progress_option();
/// Collective, for a new node. Finds out whether its ranks on this machine outnumber their cores.
void detect_oversubscription(MPI_Comm communicator);
/// Call it before making a window.
void expect_windows() noexcept;
/// Call it after making a window that other ranks reach through this rank's engine.
void expect_traffic() noexcept;
/// Lets the host make progress.
void progress_host() noexcept;

}  // namespace oriel::mpi
