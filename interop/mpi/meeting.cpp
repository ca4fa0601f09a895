#include "meeting.hpp"

#include "fabric.hpp"

namespace oriel::mpi {
namespace {

// Open MPI's `MPI_Comm_idup` starts nonblocking collectives at times of its own choosing, and they
// would be matched with ours. Ranks cannot agree on when it is over, so the mark stays.
std::atomic<int> copied_key = MPI_KEYVAL_INVALID;

bool has_been_copied(MPI_Comm among) {
  void* ignored = nullptr;
  int is_marked = 0;
  if (copied_key != MPI_KEYVAL_INVALID && among != MPI_COMM_NULL)
    PMPI_Comm_get_attr(among, copied_key, &ignored, &is_marked);
  return is_marked != 0;
}

}  // namespace

int meet(MPI_Comm among) {
  if (world_fabric == nullptr || has_been_copied(among)) return PMPI_Barrier(among);
  return start_and_wait(MPI_STATUS_IGNORE, PMPI_Ibarrier, among);
}

}  // namespace oriel::mpi

using namespace oriel::mpi;

int MPI_Barrier(MPI_Comm among) { return meet(among); }

#ifdef OPEN_MPI
int MPI_Comm_idup(MPI_Comm among, MPI_Comm* made, MPI_Request* request) {
  static const int key = [] {
    int fresh = MPI_KEYVAL_INVALID;
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &fresh, nullptr);
    return copied_key = fresh;
  }();
  const int code = PMPI_Comm_idup(among, made, request);
  return code != MPI_SUCCESS ? code : PMPI_Comm_set_attr(among, key, nullptr);
}
#endif
