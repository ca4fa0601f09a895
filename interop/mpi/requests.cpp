#include "requests.hpp"

#include <utility>

#include "window.hpp"

namespace oriel::mpi {
namespace {

// Returned from `describe`, a failure would go to the handler of `MPI_COMM_WORLD`.
struct Found {
  int error = ORIEL_OK;
  MPI_Win window{};
};
thread_local Found failure_found;

}  // namespace

Proxy& Proxy::make(MPI_Win window) {
  std::unique_ptr<Proxy> proxy(new Proxy(window));
  const auto ignore_cancel = [](void* /*proxy*/, int /*is_complete*/) { return MPI_SUCCESS; };
  check_host(PMPI_Grequest_start(describe, release, ignore_cancel, proxy.get(), &proxy->request_));
  return *proxy.release();
}

void Proxy::complete(int oriel_error) noexcept {
  error_ = oriel_error;
  PMPI_Grequest_complete(request_);
  release(this);
}

int Proxy::describe(void* proxy, MPI_Status* status) noexcept {
  Proxy& self = *static_cast<Proxy*>(proxy);
  if (const int error = self.error_.exchange(ORIEL_OK)) failure_found = {error, self.window_};
  status->MPI_SOURCE = MPI_ANY_SOURCE;
  status->MPI_TAG = MPI_ANY_TAG;
  PMPI_Status_set_cancelled(status, 0);
  return PMPI_Status_set_elements(status, MPI_BYTE, 0);
}

int Proxy::release(void* proxy) noexcept {
  if (auto* self = static_cast<Proxy*>(proxy); --self->holders_ == 0) delete self;
  return MPI_SUCCESS;
}

int or_failure_found(int code) noexcept {
  if (failure_found.error == ORIEL_OK) return code;
  const auto [error, window] = std::exchange(failure_found, {});
  const Fault fault{class_of(error), oriel_error_text(error)};
  return windows->find(window) != nullptr
             ? report_on_window(window, "a request", fault)
             : report_on_communicator(MPI_COMM_WORLD, "a request", fault);
}

}  // namespace oriel::mpi
