// How a call fails: inside the layer by an exception, and then by MPI's error handlers.
#pragma once

#include <mpi.h>
#include <oriel/oriel.h>

#include <string>

namespace oriel::mpi {

struct Fault {
  int error_class;
  std::string words;
};

[[noreturn]] void refuse(int error_class, const char* words);
/// The class for one of Oriel's errors.
int class_of(int oriel_error) noexcept;

/// For what Oriel returns.
inline void check(int oriel_error) {
  if (oriel_error != ORIEL_OK) [[unlikely]]
    refuse(class_of(oriel_error), oriel_last_error());
}
/// For what the host returns, if its own handler has let that pass.
inline void check_host(int code) {
  if (code != MPI_SUCCESS) refuse(code, "a call of the host MPI has failed");
}
template <class T>
T& required(T* pointer) {
  if (pointer == nullptr) refuse(MPI_ERR_ARG, "an argument is a null pointer");
  return *pointer;
}

/// The exception being handled.
Fault current_fault() noexcept;
// Each calls the object's error handler, and returns the class. A fatal one would not give Oriel's
// words, so they are printed first.
int report_on_window(MPI_Win window, const char* call, const Fault& fault) noexcept;
int report_on_communicator(MPI_Comm communicator, const char* call, const Fault& fault) noexcept;

/// Runs the body of a call whose errors are a communicator's.
template <class Body>
int on_communicator(MPI_Comm communicator, const char* call, Body body) noexcept {
  try {
    body();
    return MPI_SUCCESS;
  } catch (...) {
    return report_on_communicator(communicator, call, current_fault());
  }
}

}  // namespace oriel::mpi
