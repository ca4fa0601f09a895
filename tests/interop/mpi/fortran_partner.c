// The C half of `fortran_program.F90`.
#include <mpi.h>
#include <stddef.h>

MPI_Fint allocate_in_c(void) {
  int* part = NULL;
  MPI_Win window = MPI_WIN_NULL;
  MPI_Win_allocate(sizeof *part, sizeof *part, MPI_INFO_NULL, MPI_COMM_WORLD, &part, &window);
  MPI_Comm_rank(MPI_COMM_WORLD, part);
  *part += 50;
  return MPI_Win_c2f(window);
}

MPI_Fint start_get_in_c(MPI_Fint window, int rank, int* value) {
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Rget(value, 1, MPI_INT, rank, 0, 1, MPI_INT, MPI_Win_f2c(window), &request);
  return MPI_Request_c2f(request);
}

void wait_in_c(MPI_Fint* request) {
  MPI_Request own = MPI_Request_f2c(*request);
  MPI_Wait(&own, MPI_STATUS_IGNORE);
  *request = MPI_Request_c2f(own);
}

int sum_in_c(int mine) {
  int total = 0;
  MPI_Allreduce(&mine, &total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD);
  return total;
}
