// Prints the library's name, and the sum of the ranks.

#include <stdio.h>

#include <mpi.h>

int main(int argc, char** argv) {
  static char library[MPI_MAX_LIBRARY_VERSION_STRING];
  int length = 0;
  int rank = 0;
  int sum = 0;
  MPI_Init(&argc, &argv);
  MPI_Get_library_version(library, &length);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  if (rank == 0) printf("%.6s %d\n", library, sum);
  return MPI_Finalize();
}
