// Which error handler hears of a window's request that has failed.
#pragma once

#include <mpi.h>

namespace oriel::mpi {

/// For a generalized request's query function, which returns the result to the host.
///
/// The host takes that for an error of no object, and calls the handler of `MPI_COMM_WORLD`. So
/// this calls the window's handler first, and keeps the world's from ending a program that handles
/// its window's errors. If the program has given the world a function of its own, nothing can keep
/// the host from calling that, and it hears in the window's place.
///
/// `window` is null if it has been freed. `is_repeat` says that the host has asked before.
int report_failed_request(MPI_Win window, int oriel_error, bool is_repeat) noexcept;

}  // namespace oriel::mpi
