// The host's messages, waits and tests, which poll Oriel once it has had a window.
#include "fabric.hpp"
#include "requests.hpp"

namespace oriel::mpi {
namespace {

/// `blocking`, or else its twin `start` and a wait.
template <class Blocking, class Start, class... Arguments>
int send(Blocking blocking, Start start, Arguments... arguments) {
  return !needs_polls ? blocking(arguments...)
                      : start_and_wait(MPI_STATUS_IGNORE, start, arguments...);
}
template <class Blocking, class Start, class... Arguments>
int receive(Blocking blocking, Start start, MPI_Status* status, Arguments... arguments) {
  return !needs_polls ? blocking(arguments..., status)
                      : start_and_wait(status, start, arguments...);
}

template <class Test, class... Arguments>
int poll_and(Test test, Arguments... arguments) {
  if (!needs_polls) return test(arguments...);
  poll_oriel();
  return or_failure_found(test(arguments...));
}

/// A wait that may be for Oriel's requests too.
template <class Test>
int wait_for_requests(Test test) {
  return or_failure_found(wait_in_host(test));
}

// A receive that is started reports a truncation on `MPI_COMM_WORLD` under MPICH, and one from
// `MPI_PROC_NULL` may leave its status empty.
int await_sender(int rank, int tag, MPI_Comm among, bool& must_block) {
#ifdef OPEN_MPI
  must_block = rank == MPI_PROC_NULL;
#else
  must_block = rank == MPI_PROC_NULL || among != MPI_COMM_WORLD;
#endif
  return must_block && needs_polls ? MPI_Probe(rank, tag, among, MPI_STATUS_IGNORE) : MPI_SUCCESS;
}

}  // namespace
}  // namespace oriel::mpi

using namespace oriel::mpi;

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types

#define ORIEL_MESSAGES(c, Count)                                                                  \
  int MPI_Send##c(const void* data, Count count, MPI_Datatype type, int rank, int tag,            \
                  MPI_Comm among) {                                                               \
    return send(PMPI_Send##c, PMPI_Isend##c, data, count, type, rank, tag, among);                \
  }                                                                                               \
  int MPI_Ssend##c(const void* data, Count count, MPI_Datatype type, int rank, int tag,           \
                   MPI_Comm among) {                                                              \
    return send(PMPI_Ssend##c, PMPI_Issend##c, data, count, type, rank, tag, among);              \
  }                                                                                               \
  int MPI_Rsend##c(const void* data, Count count, MPI_Datatype type, int rank, int tag,           \
                   MPI_Comm among) {                                                              \
    return send(PMPI_Rsend##c, PMPI_Irsend##c, data, count, type, rank, tag, among);              \
  }                                                                                               \
  int MPI_Recv##c(void* data, Count count, MPI_Datatype type, int rank, int tag, MPI_Comm among,  \
                  MPI_Status* status) {                                                           \
    bool must_block = false;                                                                      \
    if (const int code = await_sender(rank, tag, among, must_block)) return code;                 \
    if (must_block) return PMPI_Recv##c(data, count, type, rank, tag, among, status);             \
    return receive(PMPI_Recv##c, PMPI_Irecv##c, status, data, count, type, rank, tag, among);     \
  }                                                                                               \
  int MPI_Mrecv##c(void* data, Count count, MPI_Datatype type, MPI_Message* message,              \
                   MPI_Status* status) {                                                          \
    return receive(PMPI_Mrecv##c, PMPI_Imrecv##c, status, data, count, type, message);            \
  }                                                                                               \
  int MPI_Sendrecv##c(const void* from, Count count, MPI_Datatype type, int destination, int tag, \
                      void* to, Count room, MPI_Datatype its_type, int source, int its_tag,       \
                      MPI_Comm among, MPI_Status* status) {                                       \
    MPI_Request request = MPI_REQUEST_NULL;                                                       \
    if (const int code = PMPI_Isend##c(from, count, type, destination, tag, among, &request))     \
      return code;                                                                                \
    const int received = MPI_Recv##c(to, room, its_type, source, its_tag, among, status);         \
    const int sent = MPI_Wait(&request, MPI_STATUS_IGNORE);                                       \
    return received != MPI_SUCCESS ? received : sent;                                             \
  }

// NOLINTEND(bugprone-macro-parentheses)

ORIEL_MESSAGES(, int)
#if MPI_VERSION >= 4
ORIEL_MESSAGES(_c, MPI_Count)
#endif

int MPI_Sendrecv_replace(void* data, int count, MPI_Datatype type, int destination, int tag,
                         int source, int its_tag, MPI_Comm among, MPI_Status* status) {
  int size = 0;
  if (!needs_polls || count <= 0 ||
      PMPI_Pack_size(count, type, own_communicator(), &size) != MPI_SUCCESS || size <= 0) {
    return PMPI_Sendrecv_replace(data, count, type, destination, tag, source, its_tag, among,
                                 status);
  }
  const std::unique_ptr<char[]> copy(new (std::nothrow) char[size]);
  if (!copy) return report_on_communicator(among, __func__, {MPI_ERR_NO_MEM, "out of memory"});
  int packed = 0;
  if (const int code = PMPI_Pack(data, count, type, copy.get(), size, &packed, among)) return code;
  return MPI_Sendrecv(copy.get(), packed, MPI_PACKED, destination, tag, data, count, type, source,
                      its_tag, among, status);
}

int MPI_Probe(int rank, int tag, MPI_Comm among, MPI_Status* status) {
  if (!needs_polls) return PMPI_Probe(rank, tag, among, status);
  return wait_in_host(
      [&](int& is_over) { return PMPI_Iprobe(rank, tag, among, &is_over, status); });
}
int MPI_Mprobe(int rank, int tag, MPI_Comm among, MPI_Message* message, MPI_Status* status) {
  if (!needs_polls) return PMPI_Mprobe(rank, tag, among, message, status);
  return wait_in_host(
      [&](int& is_over) { return PMPI_Improbe(rank, tag, among, &is_over, message, status); });
}
int MPI_Wait(MPI_Request* request, MPI_Status* status) {
  return !needs_polls || request == nullptr ? PMPI_Wait(request, status)
                                            : or_failure_found(wait_in_host(*request, status));
}
int MPI_Waitall(int count, MPI_Request* requests, MPI_Status* statuses) {
  if (!needs_polls) return PMPI_Waitall(count, requests, statuses);
  return wait_for_requests(
      [&](int& is_over) { return PMPI_Testall(count, requests, &is_over, statuses); });
}
int MPI_Waitany(int count, MPI_Request* requests, int* index, MPI_Status* status) {
  if (!needs_polls) return PMPI_Waitany(count, requests, index, status);
  return wait_for_requests(
      [&](int& is_over) { return PMPI_Testany(count, requests, index, &is_over, status); });
}
int MPI_Waitsome(int count, MPI_Request* requests, int* found, int* indices, MPI_Status* statuses) {
  if (!needs_polls) return PMPI_Waitsome(count, requests, found, indices, statuses);
  return wait_for_requests([&](int& is_over) {
    const int code = PMPI_Testsome(count, requests, found, indices, statuses);
    is_over = code == MPI_SUCCESS && *found != 0 ? 1 : 0;
    return code;
  });
}

int MPI_Iprobe(int rank, int tag, MPI_Comm among, int* is_there, MPI_Status* status) {
  return poll_and(PMPI_Iprobe, rank, tag, among, is_there, status);
}
int MPI_Improbe(int rank, int tag, MPI_Comm among, int* is_there, MPI_Message* message,
                MPI_Status* status) {
  return poll_and(PMPI_Improbe, rank, tag, among, is_there, message, status);
}
int MPI_Test(MPI_Request* request, int* is_over, MPI_Status* status) {
  return poll_and(PMPI_Test, request, is_over, status);
}
int MPI_Testall(int count, MPI_Request* requests, int* is_over, MPI_Status* statuses) {
  return poll_and(PMPI_Testall, count, requests, is_over, statuses);
}
int MPI_Testany(int count, MPI_Request* requests, int* index, int* is_over, MPI_Status* status) {
  return poll_and(PMPI_Testany, count, requests, index, is_over, status);
}
int MPI_Testsome(int count, MPI_Request* requests, int* found, int* indices, MPI_Status* statuses) {
  return poll_and(PMPI_Testsome, count, requests, found, indices, statuses);
}
int MPI_Request_get_status(MPI_Request request, int* is_over, MPI_Status* status) {
  return poll_and(PMPI_Request_get_status, request, is_over, status);
}
