// The host's calls that make communicators. Most have no nonblocking twin, so the ranks first meet
// in a barrier that polls Oriel. After that the call waits for nobody who waits for a window.
#include "fabric.hpp"

namespace oriel::mpi {
namespace {

template <class Make, class... Arguments>
int meet_and(Make make, MPI_Comm among, Arguments... arguments) {
  if (world_fabric != nullptr) {
    if (const int code = start_and_wait(MPI_STATUS_IGNORE, PMPI_Ibarrier, among)) return code;
  }
  return make(among, arguments...);
}

}  // namespace
}  // namespace oriel::mpi

using oriel::mpi::meet_and;

int MPI_Comm_dup(MPI_Comm among, MPI_Comm* made) { return meet_and(PMPI_Comm_dup, among, made); }
int MPI_Comm_dup_with_info(MPI_Comm among, MPI_Info info, MPI_Comm* made) {
  return meet_and(PMPI_Comm_dup_with_info, among, info, made);
}
int MPI_Comm_create(MPI_Comm among, MPI_Group group, MPI_Comm* made) {
  return meet_and(PMPI_Comm_create, among, group, made);
}
int MPI_Comm_split(MPI_Comm among, int colour, int key, MPI_Comm* made) {
  return meet_and(PMPI_Comm_split, among, colour, key, made);
}
int MPI_Comm_split_type(MPI_Comm among, int type, int key, MPI_Info info, MPI_Comm* made) {
  return meet_and(PMPI_Comm_split_type, among, type, key, info, made);
}
int MPI_Cart_create(MPI_Comm among, int dimensions, const int* sizes, const int* periods,
                    int reorder, MPI_Comm* made) {
  return meet_and(PMPI_Cart_create, among, dimensions, sizes, periods, reorder, made);
}
int MPI_Cart_sub(MPI_Comm among, const int* kept, MPI_Comm* made) {
  return meet_and(PMPI_Cart_sub, among, kept, made);
}
