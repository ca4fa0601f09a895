#include "interop/mpi/node/requests.hpp"

#include <span>

#include "interop/mpi/node/progress.hpp"
#include "interop/mpi/node/request_errors.hpp"
#include "interop/mpi/window/window.hpp"

namespace oriel::mpi {

GeneralizedRequest& GeneralizedRequest::make(MPI_Win window) {
  std::unique_ptr<GeneralizedRequest> state(new GeneralizedRequest(window));
  const auto ignore_cancel = [](void* /*state*/, int /*is_complete*/) { return MPI_SUCCESS; };
#ifdef OPEN_MPI
  check_host(PMPI_Grequest_start(query, release, ignore_cancel, state.get(), &state->request_));
#else
  check_host(PMPIX_Grequest_start(query, release, ignore_cancel, poll, wait, state.get(),
                                  &state->request_));
#endif
  return *state.release();
}

void GeneralizedRequest::complete(int oriel_error) noexcept {
  error_.store(oriel_error, std::memory_order_release);  // pairs with `query`
  PMPI_Grequest_complete(request_);
  is_complete_.store(true, std::memory_order_relaxed);
  release(this);
}

// The host may ask more than once.
int GeneralizedRequest::query(void* state, MPI_Status* status) noexcept {
  GeneralizedRequest& self = *static_cast<GeneralizedRequest*>(state);
  status->MPI_SOURCE = MPI_ANY_SOURCE;
  status->MPI_TAG = MPI_ANY_TAG;
  PMPI_Status_set_cancelled(status, 0);
  PMPI_Status_set_elements(status, MPI_BYTE, 0);
  const int error = self.error_.load(std::memory_order_acquire);
  if (error == ORIEL_OK) return MPI_SUCCESS;
  const bool has_window = windows->find(self.window_) != nullptr;
  return report_failed_request(has_window ? self.window_ : MPI_WIN_NULL, error,
                               self.is_reported_.exchange(true));
}

int GeneralizedRequest::release(void* state) noexcept {
  if (auto* self = static_cast<GeneralizedRequest*>(state); --self->references_ == 0) delete self;
  return MPI_SUCCESS;
}

#ifndef OPEN_MPI

// While `MPI_Wait` calls this again and again, MPICH makes no progress of its own.
int GeneralizedRequest::poll(void* state, MPI_Status* /*status*/) noexcept {
  thread_local unsigned polls = 0;
  if (static_cast<GeneralizedRequest*>(state)->is_complete_.load(std::memory_order_relaxed))
    return MPI_SUCCESS;
  MpiNode::poll_all(MpiNode::Completion::now);
  if (++polls % 64 == 0) progress_host();
  return MPI_SUCCESS;
}

int GeneralizedRequest::wait(int count, void** states, double /*timeout*/,
                             MPI_Status* status) noexcept {
  for (void* state : std::span(states, count)) {
    while (!static_cast<GeneralizedRequest*>(state)->is_complete_.load(std::memory_order_relaxed))
      poll(state, status);
  }
  return MPI_SUCCESS;
}

#endif

}  // namespace oriel::mpi

// MPICH's inquiries, unlike its tests, do not call a request back. So these poll, and then leave
// the answer to the host.
#ifndef OPEN_MPI

using namespace oriel::mpi;

namespace {

template <auto& inquiry, class... Arguments>
int poll_and_inquire(const Call<Arguments...>& call) noexcept {
  static void* const in_host = host_definition(call.name);
  if (MpiNode::has_requests()) MpiNode::poll_all(MpiNode::Completion::now);
  return call.pass_to(in_host);
}

}  // namespace

ORIEL_DEFINE(MPI_Request_get_status)(MPI_Request request, int* is_over, MPI_Status* status) {
  return poll_and_inquire<MPI_Request_get_status>(Call(__func__, request, is_over, status));
}

#if MPI_VERSION * 100 + MPI_SUBVERSION >= 401
// Only some versions of MPICH declare the array `const`.
template <class Requests, class... Rest>
Requests requests_of(int (*inquiry)(int, Requests, Rest...));
using Requests = decltype(requests_of(MPI_Request_get_status_all));

ORIEL_DEFINE(MPI_Request_get_status_all)
(int count, Requests requests, int* is_over, MPI_Status* statuses) {
  return poll_and_inquire<MPI_Request_get_status_all>(
      Call(__func__, count, requests, is_over, statuses));
}
ORIEL_DEFINE(MPI_Request_get_status_any)
(int count, Requests requests, int* index, int* is_over, MPI_Status* status) {
  return poll_and_inquire<MPI_Request_get_status_any>(
      Call(__func__, count, requests, index, is_over, status));
}
ORIEL_DEFINE(MPI_Request_get_status_some)
(int count, Requests requests, int* found, int* indices, MPI_Status* statuses) {
  return poll_and_inquire<MPI_Request_get_status_some>(
      Call(__func__, count, requests, found, indices, statuses));
}
#endif

#endif
