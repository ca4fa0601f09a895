#include "interop/mpi/node/request_errors.hpp"

#include <array>
#include <cstdio>
#include <utility>

#include "interop/mpi/host/errors.hpp"

namespace oriel::mpi {
namespace {

// From MPICH 4.3 on, a call whose error has gone to a user-defined handler returns success. There
// the world's handler is left fatal, since the failure could otherwise pass unseen.
#if defined(MPICH_NUMVERSION) && MPICH_NUMVERSION >= 40300000
constexpr bool can_suppress_fatal = false;
#else
constexpr bool can_suppress_fatal = true;
#endif

/// The class of the failure that this thread's window handler has just been called for.
thread_local int handled_class = MPI_SUCCESS;

// It stays installed, since MPICH does not let a handler restore the previous one.
void abort_unless_handled(MPI_Comm* communicator, int* code, ...) {
  const int handled = std::exchange(handled_class, MPI_SUCCESS);
  int error_class = MPI_SUCCESS;
  PMPI_Error_class(*code, &error_class);
  if (handled != MPI_SUCCESS && (error_class == handled || error_class == MPI_ERR_IN_STATUS))
    return;
  std::array<char, MPI_MAX_ERROR_STRING> message{};
  int length = 0;
  PMPI_Error_string(*code, message.data(), &length);
  std::fprintf(stderr, "a fatal error in MPI: %s\n", message.data());
  PMPI_Abort(*communicator, error_class);
}

MPI_Errhandler fatal_unless_handled() noexcept {
  static MPI_Errhandler handler = [] {
    MPI_Errhandler made = MPI_ERRORS_ARE_FATAL;
    PMPI_Comm_create_errhandler(abort_unless_handled, &made);
    return made;
  }();
  return handler;
}

}  // namespace

// From MPI 4 on, an error with no associated object goes to the handler of `MPI_COMM_SELF`.
int report_failed_request(MPI_Win window, int oriel_error, bool is_repeat) noexcept {
  const int error_class = class_of(oriel_error);
  if (window == MPI_WIN_NULL) return error_class;
  MPI_Errhandler world_handler = handler_of(PMPI_Comm_get_errhandler, MPI_COMM_WORLD);
  const bool calls_program = world_handler != MPI_ERRORS_ARE_FATAL &&
                             world_handler != MPI_ERRORS_RETURN &&
                             world_handler != fatal_unless_handled();
  if (!is_repeat &&
      (!calls_program || handler_of(PMPI_Win_get_errhandler, window) == MPI_ERRORS_ARE_FATAL))
    report_on_window(window, "a request", {error_class, oriel_error_text(oriel_error)});
  if (calls_program || world_handler == MPI_ERRORS_RETURN || !can_suppress_fatal)
    return error_class;
  for (MPI_Comm communicator : {MPI_COMM_WORLD, MPI_COMM_SELF}) {
    if (handler_of(PMPI_Comm_get_errhandler, communicator) == MPI_ERRORS_ARE_FATAL)
      PMPI_Comm_set_errhandler(communicator, fatal_unless_handled());
  }
  return handled_class = error_class;
}

}  // namespace oriel::mpi
