// An MPI program that is built with no word of Oriel. It ends only if a target that computes
// answers. With an argument, it makes the erroneous call that that names.
#include <mpi.h>
#include <stdio.h>
#include <string.h>

/// With `is_handled`, the window returns the error, and the host's next one must still be fatal.
static void fail_a_request(int is_handled) {
  int word = 0;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  if (is_handled) MPI_Win_set_errhandler(window, MPI_ERRORS_RETURN);
  MPI_Win_lock_all(0, window);
  int code = MPI_Rget(&word, 1, MPI_INT, 0, 64, 1, MPI_INT, window, &request);
  if (code == MPI_SUCCESS) code = MPI_Wait(&request, MPI_STATUS_IGNORE);
  if (code == MPI_ERR_RMA_RANGE) fputs("the request has failed\n", stderr);
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
  MPI_Send(&word, 1, MPI_INT, 99, 0, MPI_COMM_WORLD);
}

int main(int argc, char** argv) {
  static volatile int word;
  const int seven = 7;
  int rank = 0;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  if (argc > 1 && strstr(argv[1], "request") != NULL) {
    fail_a_request(strcmp(argv[1], "handled-request") == 0);
    return MPI_Finalize();
  }
  MPI_Win_create((void*)&word, sizeof word, sizeof word, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  if (rank == 0) {
    const int target = argc == 1 ? 1 : 0;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, target, 0, window);
    MPI_Accumulate(&seven, 1, MPI_INT, target, argc - 1, 1, MPI_INT, MPI_SUM, window);
    MPI_Win_unlock(target, window);
  } else {
    while (word == 0) continue;
    printf("rank 1 has %d\n", word);
  }
  MPI_Win_free(&window);
  return MPI_Finalize();
}
