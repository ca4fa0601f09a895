// Requests of the host's that stand for Oriel's.
#pragma once

#include <atomic>

#include "errors.hpp"

namespace oriel::mpi {

/// A generalized request, so any of the host's waits and tests takes it, in any language. Open
/// MPI's progress hook completes it. MPICH's waits and tests call it back to poll.
///
/// It is destroyed once it is complete and the host has freed it.
class Proxy {
 public:
  /// A failure goes to the handler of `window`.
  static Proxy& make(MPI_Win window);

  [[nodiscard]] MPI_Request request() const noexcept { return request_; }
  /// The caller's last use of it.
  void complete(int oriel_error) noexcept;

 private:
  explicit Proxy(MPI_Win window) noexcept : window_(window) {}

  static int describe(void* proxy, MPI_Status* status) noexcept;
  static int release(void* proxy) noexcept;
#ifndef OPEN_MPI
  static int poll(void* proxy, MPI_Status* status) noexcept;
  static int wait(int count, void** proxies, double timeout, MPI_Status* status) noexcept;
#endif

  MPI_Win window_;
  MPI_Request request_ = MPI_REQUEST_NULL;
  std::atomic<int> error_ = ORIEL_OK;
  std::atomic<bool> is_complete_ = false;
  std::atomic<bool> is_reported_ = false;
  std::atomic<int> holders_ = 2;
};

}  // namespace oriel::mpi
