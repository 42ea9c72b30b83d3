#include "twins.h"

/* After a mistake of order nothing more is compared on that communicator, so each has its own. None
 * of the mistakes hangs: a root does not wait for a short broadcast, and the scans meet later. */
static void run_cases(void) {
  int out = 1, in;
  const int odd_one = wrong && world_rank == 2;
  MPI_Comm comms[3];
  for (int i = 0; i < 3; ++i) MPI_Comm_dup(WORLD, &comms[i]);

  MPI_Allreduce(&out, &in, 1, MPI_INT, odd_one ? MPI_MAX : MPI_SUM, WORLD); /* <a> */

  MPI_Bcast(&out, 1, MPI_INT, wrong ? world_rank : 0, comms[0]); /* <b> */

  MPI_Comm two;
  MPI_Comm_split(WORLD, world_rank ? 0 : MPI_UNDEFINED, 0, &two);
  if (world_rank != 0) {
    MPI_Request request;
    int later;
    if (odd_one) MPI_Iscan(&out, &later, 1, MPI_INT, MPI_SUM, two, &request); /* <c> */
    MPI_Scan(&out, &in, 1, MPI_INT, MPI_SUM, two);                            /* <c> */
    if (!odd_one) MPI_Iscan(&out, &later, 1, MPI_INT, MPI_SUM, two, &request);
    MPI_Wait(&request, IGNORE);
    MPI_Comm_free(&two);
  }

  if (!odd_one) MPI_Bcast(&out, 1, MPI_INT, 0, comms[1]); /* <d> */

  /* Persistent collectives may start in any order. */
  int values[2] = {0};
  MPI_Request requests[2];
  for (int i = 0; i < 2; ++i) {
    MPI_Bcast_init(&values[i], 1, MPI_INT, i, comms[2], MPI_INFO_NULL, &requests[i]);
  }
  for (int i = 0; i < 2; ++i) MPI_Start(&requests[(i + world_rank) % 2]);
  for (int i = 0; i < 2; ++i) MPI_Wait(&requests[i], IGNORE);
  for (int i = 0; i < 2; ++i) MPI_Request_free(&requests[i]);

  for (int i = 0; i < 3; ++i) MPI_Comm_free(&comms[i]);
}
