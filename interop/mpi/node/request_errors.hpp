// Routes the failure of a request-based RMA call to the right error handler.
#pragma once

#include <mpi.h>

namespace oriel::mpi {

/// For a generalized request's query function, which returns the result to the host.
///
/// The host treats that result as an error with no associated object, and calls the handler of
/// `MPI_COMM_WORLD`. So this calls the window's handler first, and keeps the world's from ending a
/// program that handles its window's errors. If the program has set its own handler on the world,
/// the host cannot be kept from calling it, so it is called instead of the window's.
///
/// `window` is null if it has been freed. `is_repeat` says that the host has asked before.
int report_failed_request(MPI_Win window, int oriel_error, bool is_repeat) noexcept;

}  // namespace oriel::mpi
