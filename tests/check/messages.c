#include "twins.h"

static void run_cases(void) {
  int out = 0, in;
  MPI_Request requests[2];
  MPI_Isend(&out, 1, MPI_INT, next, 1, WORLD, &requests[0]); /* <a> */
  MPI_Isend(&out, 1, MPI_INT, next, 2, WORLD, &requests[1]);
  if (!wrong) MPI_Recv(&in, 1, MPI_INT, previous, 1, WORLD, IGNORE);

  MPI_Message message;
  MPI_Mprobe(previous, 2, WORLD, &message, IGNORE); /* <b> */
  if (!wrong) MPI_Mrecv(&in, 1, MPI_INT, &message, IGNORE);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);

  /* A send that is cancelled needs no receive. */
  MPI_Issend(&out, 1, MPI_INT, next, 3, WORLD, &requests[0]);
  MPI_Cancel(&requests[0]);
  MPI_Wait(&requests[0], IGNORE);
}
