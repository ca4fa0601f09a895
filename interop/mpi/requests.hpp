// Requests of the host's that stand for Oriel's.
#pragma once

#include <atomic>

#include "errors.hpp"

namespace oriel::mpi {

/// A generalized request. It is destroyed once it is complete and the host has freed it.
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

  MPI_Win window_;
  MPI_Request request_ = MPI_REQUEST_NULL;
  std::atomic<int> error_ = ORIEL_OK;
  std::atomic<int> holders_ = 2;
};

/// Takes what a wait or a test of the host's has returned. If that call has found one of Oriel's
/// requests failed, this reports it and gives its class instead.
int or_failure_found(int code) noexcept;

}  // namespace oriel::mpi
