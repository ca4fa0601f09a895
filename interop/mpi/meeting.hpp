// Waiting for the other ranks of a communicator, while Oriel is polled.
#pragma once

#include <mpi.h>

namespace oriel::mpi {

/// A barrier. All ranks must call it or none, so that never depends on this one's windows.
int meet(MPI_Comm among);

/// Once all ranks are in a collective, it waits for nobody who waits for a window. Its nonblocking
/// twin would spare the barrier, but may round, order and report differently.
template <class Collective, class... Arguments>
int meet_and(MPI_Comm among, Collective collective, Arguments... arguments) {
  const int code = meet(among);
  return code != MPI_SUCCESS ? code : collective(arguments...);
}

}  // namespace oriel::mpi
