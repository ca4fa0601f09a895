// The progress that the host and Oriel make for each other, while the program waits in one of them.
#pragma once

#include <string>

namespace oriel::mpi {

/// Hooks into the host's progress loop. Call it once the host has started, before the others.
void start_progress();
/// For `MPI_Finalize`, after the last poke.
void stop_progress() noexcept;

/// The node's `progress` option, or nothing to leave that to the environment.
std::string seat_option();
/// Says that other ranks may need this one soon, as after a window has been made.
void expect_traffic() noexcept;
/// Lets the host make progress.
void poke_host() noexcept;

}  // namespace oriel::mpi
