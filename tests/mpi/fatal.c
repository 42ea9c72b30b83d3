/* Makes the mistake that its argument names, on rank 1, under the default error handler. */
#include "check.h"

int main(int argc, char** argv) {
  const char* mistake = argc > 1 ? argv[1] : "";
  int values[2] = {0, 0};
  MPI_Request requests[2];
  MPI_Status statuses[2];

  if (strcmp(mistake, "early") == 0) MPI_Comm_rank(MPI_COMM_WORLD, values);
  test_begin();
  if (world_rank == 0) MPI_Send(values, 2, MPI_INT, 1, 0, MPI_COMM_WORLD);
  if (world_rank == 1 && strcmp(mistake, "rank") == 0) {
    MPI_Send(values, 1, MPI_INT, 7, 0, MPI_COMM_WORLD);
  }
  if (world_rank == 1 && strcmp(mistake, "truncate") == 0) {
    MPI_Irecv(values, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Irecv(values + 1, 1, MPI_INT, 0, 1, MPI_COMM_WORLD, &requests[1]); /* Never sent. */
    MPI_Waitall(2, requests, statuses);
  }
  if (world_rank == 1 && strcmp(mistake, "abort") == 0) {
    printf("no newline");
    MPI_Abort(MPI_COMM_WORLD, 42);
  }
  test_end();
  if (world_rank == 1 && strcmp(mistake, "late") == 0) MPI_Barrier(MPI_COMM_WORLD);
  return 0;
}
