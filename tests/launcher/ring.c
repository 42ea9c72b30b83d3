// Passes each rank's host name round a ring, and prints how many ranks and hosts there are.
// With an argument, it then goes on talking for 100 s.
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { most_ranks = 64 };

int main(int argc, char** argv) {
  static char names[most_ranks + 1][MPI_MAX_PROCESSOR_NAME];
  int rank = 0;
  int size = 0;
  int length = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (size > most_ranks) MPI_Abort(MPI_COMM_WORLD, 2);
  MPI_Get_processor_name(names[0], &length);

  int hosts = 0;
  for (int step = 0; step < size; ++step) {
    MPI_Sendrecv(names[step], MPI_MAX_PROCESSOR_NAME, MPI_CHAR, (rank + 1) % size, 0,
                 names[step + 1], MPI_MAX_PROCESSOR_NAME, MPI_CHAR, (rank + size - 1) % size, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    int first = 0;
    while (strcmp(names[first], names[step]) != 0) ++first;
    hosts += first == step;
  }
  if (strcmp(names[size], names[0]) != 0) MPI_Abort(MPI_COMM_WORLD, 3);
  if (rank == 0) printf("%d ranks on %d hosts\n", size, hosts);
  fflush(stdout);
  for (int round = 0; argc > 1 && round < 10000; ++round) {
    MPI_Barrier(MPI_COMM_WORLD);
    usleep(10000);
  }
  return MPI_Finalize();
}
