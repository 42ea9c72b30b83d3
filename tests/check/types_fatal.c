/* The library ends the job for this one, but only the checker knows the sender's line. */
#include "twins.h"

static void run_cases(void) {
  int values[4] = {0};
  if (world_rank == 2) MPI_Send(values, wrong ? 4 : 1, MPI_INT, 1, 0, WORLD); /* <a> */
  if (world_rank == 1) MPI_Recv(values, 2, MPI_INT, 2, 0, WORLD, IGNORE);     /* <a> */
}
