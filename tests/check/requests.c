#include "twins.h"

static void run_cases(void) {
  static int values[6], used;
  MPI_Request request;
  MPI_Isend(&values[used++], 1, MPI_INT, next, 0, WORLD, &request); /* <a> */
  MPI_Recv(&values[used++], 1, MPI_INT, previous, 0, WORLD, IGNORE);
  if (!wrong) MPI_Request_free(&request);

  MPI_Irecv(&values[used++], 1, MPI_INT, MPI_ANY_SOURCE, 1, WORLD, &request); /* <b> */
  if (!wrong) {
    MPI_Cancel(&request);
    MPI_Request_free(&request);
  }

  MPI_Ibarrier(WORLD, &request); /* <c> */
  if (wrong) {
    MPI_Request_free(&request); /* <c> */
  } else {
    for (int done = 0, index; !done;) MPI_Testany(1, &request, &index, &done, IGNORE);
  }
}
