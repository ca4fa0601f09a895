// The MPI requests that the request-based RMA calls return.
#pragma once

#include <atomic>

#include "interop/mpi/host/errors.hpp"

namespace oriel::mpi {

/// A generalized request, so any of the host's waits and tests takes it, in any language. Open
/// MPI's progress hook completes it. MPICH's waits and tests call it back to poll.
///
/// It is destroyed once it is complete and the host has freed it.
class GeneralizedRequest {
 public:
  /// A failure goes to the handler of `window`.
  static GeneralizedRequest& make(MPI_Win window);

  [[nodiscard]] MPI_Request request() const noexcept { return request_; }
  /// May destroy the object.
  void complete(int oriel_error) noexcept;

 private:
  explicit GeneralizedRequest(MPI_Win window) noexcept : window_(window) {}

  static int query(void* state, MPI_Status* status) noexcept;
  static int release(void* state) noexcept;
#ifndef OPEN_MPI
  static int poll(void* state, MPI_Status* status) noexcept;
  static int wait(int count, void** states, double timeout, MPI_Status* status) noexcept;
#endif

  MPI_Win window_;
  MPI_Request request_ = MPI_REQUEST_NULL;
  std::atomic<int> error_ = ORIEL_OK;
  std::atomic<bool> is_complete_ = false;
  std::atomic<bool> is_reported_ = false;
  std::atomic<int> references_ = 2;
};

}  // namespace oriel::mpi
