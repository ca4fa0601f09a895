#include "interop/mpi/host/errors.hpp"

#include <cstdio>

namespace oriel::mpi {
namespace {

void explain_if_fatal(MPI_Errhandler handler, const char* call, const MpiError& error) noexcept {
  if (handler == MPI_ERRORS_ARE_FATAL)
    std::fprintf(stderr, "oriel: %s: %s\n", call, error.message.c_str());
}

}  // namespace

[[gnu::noinline]] void refuse(int error_class, const char* message) {
  throw MpiError{error_class, message};
}

int class_of(int oriel_error) noexcept {
  switch (oriel_error) {
    case ORIEL_INVALID_ARGUMENT:  // The layer has checked every argument but the buffers.
      return MPI_ERR_BUFFER;
    case ORIEL_INVALID_RANK:
      return MPI_ERR_RANK;
    case ORIEL_OUT_OF_RANGE:
    case ORIEL_NOT_ATTACHED:
      return MPI_ERR_RMA_RANGE;
    case ORIEL_TOO_LARGE:
      return MPI_ERR_TYPE;
    case ORIEL_UNSUPPORTED_REDUCTION:
      return MPI_ERR_OP;
    case ORIEL_NO_EPOCH:
    case ORIEL_NOT_LOCKED:
    case ORIEL_EPOCH_OPEN:
    case ORIEL_LOCKS_DISABLED:
      return MPI_ERR_RMA_SYNC;
    case ORIEL_WINDOW_FREED:
      return MPI_ERR_WIN;
    case ORIEL_OUT_OF_MEMORY:
    case ORIEL_CANNOT_PIN:
      return MPI_ERR_NO_MEM;
    case ORIEL_BAD_OPTION:
      return MPI_ERR_INFO_VALUE;
    case ORIEL_ALREADY_ATTACHED:
      return MPI_ERR_RMA_ATTACH;
    case ORIEL_WRONG_FLAVOUR:
      return MPI_ERR_RMA_FLAVOR;
    default:
      return MPI_ERR_OTHER;
  }
}

// Any exception other than `MpiError` comes from a failed allocation.
MpiError current_error() noexcept {
  try {
    throw;
  } catch (MpiError& error) {
    return std::move(error);
  } catch (...) {
    return {MPI_ERR_NO_MEM, "out of memory"};
  }
}

int report_on_window(MPI_Win window, const char* call, const MpiError& error) noexcept {
  explain_if_fatal(handler_of(PMPI_Win_get_errhandler, window), call, error);
  PMPI_Win_call_errhandler(window, error.error_class);
  return error.error_class;
}

int report_on_communicator(MPI_Comm communicator, const char* call,
                           const MpiError& error) noexcept {
  if (communicator == MPI_COMM_NULL) communicator = MPI_COMM_WORLD;
  explain_if_fatal(handler_of(PMPI_Comm_get_errhandler, communicator), call, error);
  PMPI_Comm_call_errhandler(communicator, error.error_class);
  return error.error_class;
}

}  // namespace oriel::mpi
