// An MPI program that is built with no word of Oriel. It ends only if a target that computes
// answers. With an argument, it makes an erroneous call.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  static volatile int word;
  const int seven = 7;
  int rank = 0;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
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
