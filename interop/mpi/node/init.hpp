// Decides whether Oriel or the host MPI implements a window.
#pragma once

#include <mpi.h>

namespace oriel::mpi {

/// Whether a window on `communicator` is Oriel's. It is the host's if some rank is known to lack
/// the layer, or if the program has started MPI with sessions alone. Not collective.
bool is_for_oriel(MPI_Comm communicator);

}  // namespace oriel::mpi
