// The progress that the host and Oriel make for each other, while the program waits in one of them.
#pragma once

#include <mpi.h>

#include <string>

namespace oriel::mpi {

/// Hooks into the host's progress loop. Call it once the host has started, before the others.
void start_progress();
/// For `MPI_Finalize`, after the last poke.
void stop_progress() noexcept;

/// The node's `progress` option, or nothing to leave that to the environment.
std::string seat_option();
/// Collective, for a new node. Finds out whether its ranks on this machine outnumber their cores.
void note_neighbours(MPI_Comm communicator);
/// Says that a window is about to be made.
void expect_windows() noexcept;
/// Says that a window has been made on which other ranks need this one's engine.
void expect_traffic() noexcept;
/// Lets the host make progress.
void poke_host() noexcept;

}  // namespace oriel::mpi
