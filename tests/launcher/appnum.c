// Prints each rank's MPI_APPNUM.
#include <mpi.h>
#include <stdio.h>

int main(int argc, char** argv) {
  int rank = 0;
  int present = 0;
  int* number = NULL;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &number, &present);
  if (present) {
    printf("rank %d runs program %d\n", rank, *number);
  } else {
    printf("rank %d has no MPI_APPNUM\n", rank);
  }
  return MPI_Finalize();
}
