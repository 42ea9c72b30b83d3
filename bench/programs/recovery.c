/* Times recovery: from the death of one rank to the next right sum on the slowest survivor, through
 * revoke, agree and shrink. All ranks must share a clock. It builds with any MPI that has ULFM:
 *
 *   mpicc -O2 recovery.c -o recovery && mpiexec --with-ft ulfm -n 8 ./recovery
 */
#define _GNU_SOURCE
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

#include <mpi-ext.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* The number of ranks, or 0 after an error. */
static int count_ranks(MPI_Comm comm) {
  int sum = 1;
  return MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_INT, MPI_SUM, comm) == MPI_SUCCESS ? sum : 0;
}

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  MPI_Comm all;
  MPI_Comm survivors;
  int rank = 0;
  MPI_Comm_dup(MPI_COMM_WORLD, &all);
  MPI_Comm_set_errhandler(all, MPI_ERRORS_RETURN);
  MPI_Comm_rank(all, &rank);
  const int size = count_ranks(all);
  double death = now() + 0.1;
  MPI_Bcast(&death, 1, MPI_DOUBLE, 0, all);

  do {
    if (rank == size / 2 && now() >= death) raise(SIGKILL);
  } while (count_ranks(all) != 0);
  int flag = 1;
  MPIX_Comm_revoke(all);
  MPIX_Comm_agree(all, &flag);
  MPIX_Comm_shrink(all, &survivors);
  const int right = count_ranks(survivors) == size - 1;
  double took = now() - death;

  MPI_Allreduce(MPI_IN_PLACE, &took, 1, MPI_DOUBLE, MPI_MAX, survivors);
  if (rank == 0 && right) printf("%.2f ms\n", 1e3 * took);
  fflush(stdout);
  MPI_Finalize();
  return !right;
}
