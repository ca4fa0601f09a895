// A job of three in which one rank, named by the argument, runs without the layer.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int count_nodes(void);

static void expect(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "wrong about %s\n", what);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

/// Passes a word round the ranks through a window. Returns whether the window was Oriel's, which
/// alone refuses a lock because of this key.
static int put_round(MPI_Comm among) {
  int rank = 0;
  int size = 0;
  int* part = NULL;
  MPI_Info info = MPI_INFO_NULL;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Comm_rank(among, &rank);
  MPI_Comm_size(among, &size);
  MPI_Info_create(&info);
  MPI_Info_set(info, "oriel_no_locks", "on");
  MPI_Win_allocate(sizeof *part, sizeof *part, info, among, &part, &window);
  MPI_Info_free(&info);
  MPI_Win_fence(0, window);
  MPI_Put(&rank, 1, MPI_INT, (rank + 1) % size, 0, 1, MPI_INT, window);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, window);
  expect(*part == (rank + size - 1) % size, "a put");
  MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  const int is_refused = MPI_Win_lock_all(0, window) != MPI_SUCCESS;
  if (!is_refused) MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  return is_refused;
}

int main(int argc, char** argv) {
  int rank = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const int has_layer = rank != atoi(argv[1]);

  int word = rank;
  MPI_Sendrecv_replace(&word, 1, MPI_INT, (rank + 1) % 3, 0, MPI_ANY_SOURCE, MPI_ANY_TAG,
                       MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  expect(word == (rank + 2) % 3, "a message");
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &word, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  expect(word == 3, "a sum");

  MPI_Comm alike = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, has_layer, 0, &alike);
  expect(put_round(MPI_COMM_SELF) == has_layer, "whose window a rank has alone");
  expect(put_round(alike) == has_layer, "whose window ranks of a kind have");
  expect(!put_round(MPI_COMM_WORLD), "whose window all ranks have");
  expect(count_nodes() == has_layer, "the number of nodes");
  MPI_Comm_free(&alike);
  if (rank == 0) puts("all ranks have talked");
  return MPI_Finalize();
}
