// The host's blocking collectives, each after a meeting that polls Oriel.
#include "meeting.hpp"

using oriel::mpi::meet_and;

int MPI_Comm_dup(MPI_Comm among, MPI_Comm* made) {
  return meet_and(among, PMPI_Comm_dup, among, made);
}
int MPI_Comm_dup_with_info(MPI_Comm among, MPI_Info info, MPI_Comm* made) {
  return meet_and(among, PMPI_Comm_dup_with_info, among, info, made);
}
int MPI_Comm_create(MPI_Comm among, MPI_Group group, MPI_Comm* made) {
  return meet_and(among, PMPI_Comm_create, among, group, made);
}
int MPI_Comm_split(MPI_Comm among, int colour, int key, MPI_Comm* made) {
  return meet_and(among, PMPI_Comm_split, among, colour, key, made);
}
int MPI_Comm_split_type(MPI_Comm among, int type, int key, MPI_Info info, MPI_Comm* made) {
  return meet_and(among, PMPI_Comm_split_type, among, type, key, info, made);
}
int MPI_Cart_create(MPI_Comm among, int dimensions, const int* sizes, const int* periods,
                    int reorder, MPI_Comm* made) {
  return meet_and(among, PMPI_Cart_create, among, dimensions, sizes, periods, reorder, made);
}
int MPI_Cart_sub(MPI_Comm among, const int* kept, MPI_Comm* made) {
  return meet_and(among, PMPI_Cart_sub, among, kept, made);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types

#define ORIEL_COLLECTIVES(c, Count, Offset)                                                        \
  int MPI_Bcast##c(void* data, Count count, MPI_Datatype type, int root, MPI_Comm among) {         \
    return meet_and(among, PMPI_Bcast##c, data, count, type, root, among);                         \
  }                                                                                                \
  int MPI_Gather##c(const void* from, Count count, MPI_Datatype type, void* to, Count room,        \
                    MPI_Datatype its_type, int root, MPI_Comm among) {                             \
    return meet_and(among, PMPI_Gather##c, from, count, type, to, room, its_type, root, among);    \
  }                                                                                                \
  int MPI_Gatherv##c(const void* from, Count count, MPI_Datatype type, void* to,                   \
                     const Count* rooms, const Offset* places, MPI_Datatype its_type, int root,    \
                     MPI_Comm among) {                                                             \
    return meet_and(among, PMPI_Gatherv##c, from, count, type, to, rooms, places, its_type, root,  \
                    among);                                                                        \
  }                                                                                                \
  int MPI_Scatter##c(const void* from, Count count, MPI_Datatype type, void* to, Count room,       \
                     MPI_Datatype its_type, int root, MPI_Comm among) {                            \
    return meet_and(among, PMPI_Scatter##c, from, count, type, to, room, its_type, root, among);   \
  }                                                                                                \
  int MPI_Scatterv##c(const void* from, const Count* counts, const Offset* starts,                 \
                      MPI_Datatype type, void* to, Count room, MPI_Datatype its_type, int root,    \
                      MPI_Comm among) {                                                            \
    return meet_and(among, PMPI_Scatterv##c, from, counts, starts, type, to, room, its_type, root, \
                    among);                                                                        \
  }                                                                                                \
  int MPI_Allgather##c(const void* from, Count count, MPI_Datatype type, void* to, Count room,     \
                       MPI_Datatype its_type, MPI_Comm among) {                                    \
    return meet_and(among, PMPI_Allgather##c, from, count, type, to, room, its_type, among);       \
  }                                                                                                \
  int MPI_Allgatherv##c(const void* from, Count count, MPI_Datatype type, void* to,                \
                        const Count* rooms, const Offset* places, MPI_Datatype its_type,           \
                        MPI_Comm among) {                                                          \
    return meet_and(among, PMPI_Allgatherv##c, from, count, type, to, rooms, places, its_type,     \
                    among);                                                                        \
  }                                                                                                \
  int MPI_Alltoall##c(const void* from, Count count, MPI_Datatype type, void* to, Count room,      \
                      MPI_Datatype its_type, MPI_Comm among) {                                     \
    return meet_and(among, PMPI_Alltoall##c, from, count, type, to, room, its_type, among);        \
  }                                                                                                \
  int MPI_Alltoallv##c(const void* from, const Count* counts, const Offset* starts,                \
                       MPI_Datatype type, void* to, const Count* rooms, const Offset* places,      \
                       MPI_Datatype its_type, MPI_Comm among) {                                    \
    return meet_and(among, PMPI_Alltoallv##c, from, counts, starts, type, to, rooms, places,       \
                    its_type, among);                                                              \
  }                                                                                                \
  int MPI_Alltoallw##c(const void* from, const Count* counts, const Offset* starts,                \
                       const MPI_Datatype* types, void* to, const Count* rooms,                    \
                       const Offset* places, const MPI_Datatype* its_types, MPI_Comm among) {      \
    return meet_and(among, PMPI_Alltoallw##c, from, counts, starts, types, to, rooms, places,      \
                    its_types, among);                                                             \
  }                                                                                                \
  int MPI_Reduce##c(const void* from, void* to, Count count, MPI_Datatype type, MPI_Op operation,  \
                    int root, MPI_Comm among) {                                                    \
    return meet_and(among, PMPI_Reduce##c, from, to, count, type, operation, root, among);         \
  }                                                                                                \
  int MPI_Allreduce##c(const void* from, void* to, Count count, MPI_Datatype type,                 \
                       MPI_Op operation, MPI_Comm among) {                                         \
    return meet_and(among, PMPI_Allreduce##c, from, to, count, type, operation, among);            \
  }                                                                                                \
  int MPI_Reduce_scatter_block##c(const void* from, void* to, Count count, MPI_Datatype type,      \
                                  MPI_Op operation, MPI_Comm among) {                              \
    return meet_and(among, PMPI_Reduce_scatter_block##c, from, to, count, type, operation, among); \
  }                                                                                                \
  int MPI_Reduce_scatter##c(const void* from, void* to, const Count* counts, MPI_Datatype type,    \
                            MPI_Op operation, MPI_Comm among) {                                    \
    return meet_and(among, PMPI_Reduce_scatter##c, from, to, counts, type, operation, among);      \
  }                                                                                                \
  int MPI_Scan##c(const void* from, void* to, Count count, MPI_Datatype type, MPI_Op operation,    \
                  MPI_Comm among) {                                                                \
    return meet_and(among, PMPI_Scan##c, from, to, count, type, operation, among);                 \
  }                                                                                                \
  int MPI_Exscan##c(const void* from, void* to, Count count, MPI_Datatype type, MPI_Op operation,  \
                    MPI_Comm among) {                                                              \
    return meet_and(among, PMPI_Exscan##c, from, to, count, type, operation, among);               \
  }                                                                                                \
  int MPI_Neighbor_allgather##c(const void* from, Count count, MPI_Datatype type, void* to,        \
                                Count room, MPI_Datatype its_type, MPI_Comm among) {               \
    return meet_and(among, PMPI_Neighbor_allgather##c, from, count, type, to, room, its_type,      \
                    among);                                                                        \
  }                                                                                                \
  int MPI_Neighbor_allgatherv##c(const void* from, Count count, MPI_Datatype type, void* to,       \
                                 const Count* rooms, const Offset* places, MPI_Datatype its_type,  \
                                 MPI_Comm among) {                                                 \
    return meet_and(among, PMPI_Neighbor_allgatherv##c, from, count, type, to, rooms, places,      \
                    its_type, among);                                                              \
  }                                                                                                \
  int MPI_Neighbor_alltoall##c(const void* from, Count count, MPI_Datatype type, void* to,         \
                               Count room, MPI_Datatype its_type, MPI_Comm among) {                \
    return meet_and(among, PMPI_Neighbor_alltoall##c, from, count, type, to, room, its_type,       \
                    among);                                                                        \
  }                                                                                                \
  int MPI_Neighbor_alltoallv##c(const void* from, const Count* counts, const Offset* starts,       \
                                MPI_Datatype type, void* to, const Count* rooms,                   \
                                const Offset* places, MPI_Datatype its_type, MPI_Comm among) {     \
    return meet_and(among, PMPI_Neighbor_alltoallv##c, from, counts, starts, type, to, rooms,      \
                    places, its_type, among);                                                      \
  }                                                                                                \
  int MPI_Neighbor_alltoallw##c(const void* from, const Count* counts, const MPI_Aint* starts,     \
                                const MPI_Datatype* types, void* to, const Count* rooms,           \
                                const MPI_Aint* places, const MPI_Datatype* its_types,             \
                                MPI_Comm among) {                                                  \
    return meet_and(among, PMPI_Neighbor_alltoallw##c, from, counts, starts, types, to, rooms,     \
                    places, its_types, among);                                                     \
  }

// NOLINTEND(bugprone-macro-parentheses)

ORIEL_COLLECTIVES(, int, int)
#if MPI_VERSION >= 4
ORIEL_COLLECTIVES(_c, MPI_Count, MPI_Aint)
#endif
