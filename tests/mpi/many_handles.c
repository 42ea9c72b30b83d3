/* 100,000 live requests and communicators, ended in an order of each rank's own. */
#include "check.h"

enum { many = 100000 };
static MPI_Request requests[many];
static MPI_Comm comms[many];
static int values[many];

static void sends_received_in_reverse(void) {
  for (int i = 0; i < many && world_rank == 0; ++i) {
    values[i] = i;
    MPI_Isend(&values[i], 1, MPI_INT, 1, i, MPI_COMM_WORLD, &requests[i]);
  }
  for (int i = many - 1; i >= 0 && world_rank == 1; --i) {
    const int source = i % 3 == 0 ? MPI_ANY_SOURCE : 0;
    MPI_Irecv(&values[i], 1, MPI_INT, source, i, MPI_COMM_WORLD, &requests[i]);
  }
  MPI_Waitall(many, requests, MPI_STATUSES_IGNORE);
  for (int i = 0; i < many; ++i) CHECK_EQ(values[i], i);
}

/* Nonblocking, so that ranks which share a core need not take 100,000 turns. */
static void communicators(void) {
  enum { batch = 1000 };
  for (int first = 0; first < many; first += batch) {
    for (int i = 0; i < batch; ++i) MPI_Comm_idup(MPI_COMM_WORLD, &comms[first + i], &requests[i]);
    MPI_Waitall(batch, requests, MPI_STATUSES_IGNORE);
  }
  for (int i = 1 + world_rank; i < many; i += 3) MPI_Comm_free(&comms[i]);
  for (int i = 0; i < many; i += 3) {
    const int at = world_rank == 0 ? i : many - 1 - i;
    values[at] = world_rank == 0 ? at : -1;
    if (world_rank == 0) MPI_Isend(&values[at], 1, MPI_INT, 1, 0, comms[at], &requests[i / 3]);
    if (world_rank == 1) MPI_Irecv(&values[at], 1, MPI_INT, 0, 0, comms[at], &requests[i / 3]);
  }
  MPI_Waitall(many, requests, MPI_STATUSES_IGNORE);
  for (int i = 0; i < many; ++i) {
    CHECK_EQ(values[i], i);
    if (comms[i] != MPI_COMM_NULL) MPI_Comm_free(&comms[i]);
  }
}

int main(void) {
  test_begin();
  CHECK_EQ(world_size, 2);
  sends_received_in_reverse();
  communicators();
  return test_end();
}
