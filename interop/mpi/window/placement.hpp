// Where a window's memory comes from, and where each part begins in it.
#pragma once

#include <span>

#include "interop/mpi/window/window.hpp"

namespace oriel::mpi {

/// Collective. Makes Oriel's window, with the memory that `window`'s flavour and parts call for.
/// `hints` has each rank's.
void open_window(Window& window, MPI_Comm communicator, std::span<const MemoryHints> hints);

/// Where this process finds `rank`'s part of a shared window.
void* shared_address(const Window& window, int rank);

}  // namespace oriel::mpi
