// Error handling: the layer throws `MpiError` internally, and each entry point passes it to an MPI
// error handler.
#pragma once

#include <mpi.h>
#include <oriel/oriel.h>

#include <string>

namespace oriel::mpi {

struct MpiError {
  int error_class;
  std::string message;
};

[[noreturn, gnu::cold]] void refuse(int error_class, const char* message);
/// The MPI error class for one of Oriel's error codes.
int class_of(int oriel_error) noexcept;

/// Throws unless a call of Oriel's has succeeded.
inline void check(int oriel_error) {
  if (oriel_error != ORIEL_OK) [[unlikely]]
    refuse(class_of(oriel_error), oriel_last_error());
}
/// Throws unless a call of the host's has succeeded. The host has run its error handler already.
inline void check_host(int code) {
  if (code != MPI_SUCCESS) refuse(code, "a call of the host MPI has failed");
}
template <class T>
T& required(T* pointer) {
  if (pointer == nullptr) refuse(MPI_ERR_ARG, "an argument is a null pointer");
  return *pointer;
}

/// The error handler of a window or a communicator. It is only for comparing, since its reference
/// has been freed.
template <class Handle>
MPI_Errhandler handler_of(int (*get)(Handle, MPI_Errhandler*), Handle handle) noexcept {
  MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
  if (get(handle, &handler) != MPI_SUCCESS) return MPI_ERRHANDLER_NULL;
  MPI_Errhandler reference = handler;
  PMPI_Errhandler_free(&reference);
  return handler;
}

/// Converts the exception being handled.
MpiError current_error() noexcept;
// Each calls the object's error handler, and returns the class. `MPI_ERRORS_ARE_FATAL` would not
// show Oriel's message, so that is printed first.
int report_on_window(MPI_Win window, const char* call, const MpiError& error) noexcept;
int report_on_communicator(MPI_Comm communicator, const char* call, const MpiError& error) noexcept;

/// Runs the body of an MPI function whose errors go to a communicator's handler.
template <class Body>
int on_communicator(MPI_Comm communicator, const char* call, Body body) noexcept {
  try {
    body();
    return MPI_SUCCESS;
  } catch (...) {
    return report_on_communicator(communicator, call, current_error());
  }
}

}  // namespace oriel::mpi
