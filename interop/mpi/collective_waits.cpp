// The host's blocking collectives. Each runs as its nonblocking twin, so that the wait can poll
// Oriel. The two do not match each other, so that is so whether or not this rank has a window.
#include "fabric.hpp"

namespace oriel::mpi {
namespace {

template <class Blocking, class Start, class... Arguments>
int collective(Blocking blocking, Start start, Arguments... arguments) {
  return world_fabric == nullptr ? blocking(arguments...)
                                 : start_and_wait(MPI_STATUS_IGNORE, start, arguments...);
}

}  // namespace
}  // namespace oriel::mpi

using oriel::mpi::collective;

int MPI_Barrier(MPI_Comm among) { return collective(PMPI_Barrier, PMPI_Ibarrier, among); }

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types

#define ORIEL_COLLECTIVES(c, Count, Offset)                                                       \
  int MPI_Bcast##c(void* data, Count count, MPI_Datatype type, int root, MPI_Comm among) {        \
    return collective(PMPI_Bcast##c, PMPI_Ibcast##c, data, count, type, root, among);             \
  }                                                                                               \
  int MPI_Gather##c(const void* from, Count count, MPI_Datatype type, void* to, Count room,       \
                    MPI_Datatype its_type, int root, MPI_Comm among) {                            \
    return collective(PMPI_Gather##c, PMPI_Igather##c, from, count, type, to, room, its_type,     \
                      root, among);                                                               \
  }                                                                                               \
  int MPI_Gatherv##c(const void* from, Count count, MPI_Datatype type, void* to,                  \
                     const Count* rooms, const Offset* places, MPI_Datatype its_type, int root,   \
                     MPI_Comm among) {                                                            \
    return collective(PMPI_Gatherv##c, PMPI_Igatherv##c, from, count, type, to, rooms, places,    \
                      its_type, root, among);                                                     \
  }                                                                                               \
  int MPI_Scatter##c(const void* from, Count count, MPI_Datatype type, void* to, Count room,      \
                     MPI_Datatype its_type, int root, MPI_Comm among) {                           \
    return collective(PMPI_Scatter##c, PMPI_Iscatter##c, from, count, type, to, room, its_type,   \
                      root, among);                                                               \
  }                                                                                               \
  int MPI_Scatterv##c(const void* from, const Count* counts, const Offset* starts,                \
                      MPI_Datatype type, void* to, Count room, MPI_Datatype its_type, int root,   \
                      MPI_Comm among) {                                                           \
    return collective(PMPI_Scatterv##c, PMPI_Iscatterv##c, from, counts, starts, type, to, room,  \
                      its_type, root, among);                                                     \
  }                                                                                               \
  int MPI_Allgather##c(const void* from, Count count, MPI_Datatype type, void* to, Count room,    \
                       MPI_Datatype its_type, MPI_Comm among) {                                   \
    return collective(PMPI_Allgather##c, PMPI_Iallgather##c, from, count, type, to, room,         \
                      its_type, among);                                                           \
  }                                                                                               \
  int MPI_Allgatherv##c(const void* from, Count count, MPI_Datatype type, void* to,               \
                        const Count* rooms, const Offset* places, MPI_Datatype its_type,          \
                        MPI_Comm among) {                                                         \
    return collective(PMPI_Allgatherv##c, PMPI_Iallgatherv##c, from, count, type, to, rooms,      \
                      places, its_type, among);                                                   \
  }                                                                                               \
  int MPI_Alltoall##c(const void* from, Count count, MPI_Datatype type, void* to, Count room,     \
                      MPI_Datatype its_type, MPI_Comm among) {                                    \
    return collective(PMPI_Alltoall##c, PMPI_Ialltoall##c, from, count, type, to, room, its_type, \
                      among);                                                                     \
  }                                                                                               \
  int MPI_Alltoallv##c(const void* from, const Count* counts, const Offset* starts,               \
                       MPI_Datatype type, void* to, const Count* rooms, const Offset* places,     \
                       MPI_Datatype its_type, MPI_Comm among) {                                   \
    return collective(PMPI_Alltoallv##c, PMPI_Ialltoallv##c, from, counts, starts, type, to,      \
                      rooms, places, its_type, among);                                            \
  }                                                                                               \
  int MPI_Alltoallw##c(const void* from, const Count* counts, const Offset* starts,               \
                       const MPI_Datatype* types, void* to, const Count* rooms,                   \
                       const Offset* places, const MPI_Datatype* its_types, MPI_Comm among) {     \
    return collective(PMPI_Alltoallw##c, PMPI_Ialltoallw##c, from, counts, starts, types, to,     \
                      rooms, places, its_types, among);                                           \
  }                                                                                               \
  int MPI_Reduce##c(const void* from, void* to, Count count, MPI_Datatype type, MPI_Op operation, \
                    int root, MPI_Comm among) {                                                   \
    return collective(PMPI_Reduce##c, PMPI_Ireduce##c, from, to, count, type, operation, root,    \
                      among);                                                                     \
  }                                                                                               \
  int MPI_Allreduce##c(const void* from, void* to, Count count, MPI_Datatype type,                \
                       MPI_Op operation, MPI_Comm among) {                                        \
    return collective(PMPI_Allreduce##c, PMPI_Iallreduce##c, from, to, count, type, operation,    \
                      among);                                                                     \
  }                                                                                               \
  int MPI_Reduce_scatter_block##c(const void* from, void* to, Count count, MPI_Datatype type,     \
                                  MPI_Op operation, MPI_Comm among) {                             \
    return collective(PMPI_Reduce_scatter_block##c, PMPI_Ireduce_scatter_block##c, from, to,      \
                      count, type, operation, among);                                             \
  }                                                                                               \
  int MPI_Reduce_scatter##c(const void* from, void* to, const Count* counts, MPI_Datatype type,   \
                            MPI_Op operation, MPI_Comm among) {                                   \
    return collective(PMPI_Reduce_scatter##c, PMPI_Ireduce_scatter##c, from, to, counts, type,    \
                      operation, among);                                                          \
  }                                                                                               \
  int MPI_Scan##c(const void* from, void* to, Count count, MPI_Datatype type, MPI_Op operation,   \
                  MPI_Comm among) {                                                               \
    return collective(PMPI_Scan##c, PMPI_Iscan##c, from, to, count, type, operation, among);      \
  }                                                                                               \
  int MPI_Exscan##c(const void* from, void* to, Count count, MPI_Datatype type, MPI_Op operation, \
                    MPI_Comm among) {                                                             \
    return collective(PMPI_Exscan##c, PMPI_Iexscan##c, from, to, count, type, operation, among);  \
  }                                                                                               \
  int MPI_Neighbor_allgather##c(const void* from, Count count, MPI_Datatype type, void* to,       \
                                Count room, MPI_Datatype its_type, MPI_Comm among) {              \
    return collective(PMPI_Neighbor_allgather##c, PMPI_Ineighbor_allgather##c, from, count, type, \
                      to, room, its_type, among);                                                 \
  }                                                                                               \
  int MPI_Neighbor_allgatherv##c(const void* from, Count count, MPI_Datatype type, void* to,      \
                                 const Count* rooms, const Offset* places, MPI_Datatype its_type, \
                                 MPI_Comm among) {                                                \
    return collective(PMPI_Neighbor_allgatherv##c, PMPI_Ineighbor_allgatherv##c, from, count,     \
                      type, to, rooms, places, its_type, among);                                  \
  }                                                                                               \
  int MPI_Neighbor_alltoall##c(const void* from, Count count, MPI_Datatype type, void* to,        \
                               Count room, MPI_Datatype its_type, MPI_Comm among) {               \
    return collective(PMPI_Neighbor_alltoall##c, PMPI_Ineighbor_alltoall##c, from, count, type,   \
                      to, room, its_type, among);                                                 \
  }                                                                                               \
  int MPI_Neighbor_alltoallv##c(const void* from, const Count* counts, const Offset* starts,      \
                                MPI_Datatype type, void* to, const Count* rooms,                  \
                                const Offset* places, MPI_Datatype its_type, MPI_Comm among) {    \
    return collective(PMPI_Neighbor_alltoallv##c, PMPI_Ineighbor_alltoallv##c, from, counts,      \
                      starts, type, to, rooms, places, its_type, among);                          \
  }                                                                                               \
  int MPI_Neighbor_alltoallw##c(const void* from, const Count* counts, const MPI_Aint* starts,    \
                                const MPI_Datatype* types, void* to, const Count* rooms,          \
                                const MPI_Aint* places, const MPI_Datatype* its_types,            \
                                MPI_Comm among) {                                                 \
    return collective(PMPI_Neighbor_alltoallw##c, PMPI_Ineighbor_alltoallw##c, from, counts,      \
                      starts, types, to, rooms, places, its_types, among);                        \
  }

// NOLINTEND(bugprone-macro-parentheses)

ORIEL_COLLECTIVES(, int, int)
#if MPI_VERSION >= 4
ORIEL_COLLECTIVES(_c, MPI_Count, MPI_Aint)
#endif
