#include "twins.h"

static void ring(void) {
  int out = world_rank, in = -1;
  const int sends_first = wrong || world_rank != 0;
  if (sends_first) MPI_Send(&out, 1, MPI_INT, next, 0, WORLD); /* <a> */
  MPI_Recv(&in, 1, MPI_INT, previous, 0, WORLD, IGNORE);
  if (!sends_first) MPI_Send(&out, 1, MPI_INT, next, 0, WORLD);
  CHECK_EQ(in, previous);
}

static void across_a_barrier(void) {
  int value = 0;
  MPI_Request request = MPI_REQUEST_NULL;
  if (world_rank == 0) MPI_Isend(&value, 1, MPI_INT, 1, 0, WORLD, &request);
  if (wrong) MPI_Wait(&request, IGNORE); /* <b> */
  MPI_Barrier(WORLD);                    /* <b> */
  if (world_rank == 1) MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, IGNORE);
  MPI_Wait(&request, IGNORE);
}

static void across_a_broadcast(void) {
  int value = 0;
  const int receives_first = wrong && world_rank == 1;
  if (receives_first) MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, IGNORE); /* <c> */
  MPI_Bcast(&value, 1, MPI_INT, 0, WORLD);                               /* <c> */
  if (world_rank == 0) MPI_Send(&value, 1, MPI_INT, 1, 0, WORLD);
  if (world_rank == 1 && !receives_first) MPI_Recv(&value, 1, MPI_INT, 0, 0, WORLD, IGNORE);
}

/* Buffering lets rank 1 take the later message first. Without it, it would take the other. */
static void with_a_choice(void) {
  int value = 0, found = 0;
  if (world_rank == 0) {
    MPI_Send(&value, 1, MPI_INT, 1, 1, WORLD);
    MPI_Send(&value, 1, MPI_INT, 2, 1, WORLD);
  } else if (world_rank == 2) {
    MPI_Recv(&value, 1, MPI_INT, 0, 1, WORLD, IGNORE);
    MPI_Send(&value, 1, MPI_INT, 1, 1, WORLD);
  } else {
    const double limit = MPI_Wtime() + 10;
    while (!found && MPI_Wtime() < limit) MPI_Iprobe(2, 1, WORLD, &found, IGNORE);
    MPI_Recv(&value, 1, MPI_INT, found ? 2 : 0, 1, WORLD, IGNORE);
    MPI_Recv(&value, 1, MPI_INT, found ? 0 : 2, 1, WORLD, IGNORE);
  }
}

static void with_a_buffer(void) {
  char space[MPI_BSEND_OVERHEAD + sizeof(int)];
  int value = 0, size;
  void* detached;
  MPI_Buffer_attach(space, sizeof space);
  MPI_Bsend(&value, 1, MPI_INT, next, 2, WORLD);
  MPI_Recv(&value, 1, MPI_INT, previous, 2, WORLD, IGNORE);
  MPI_Buffer_detach(&detached, &size);
}

/* Enough for many batches, so that the ranks' journals arrive out of step. */
static void at_length(void) {
  for (int i = 0, value = 0; i < 3000; ++i) {
    MPI_Sendrecv_replace(&value, 1, MPI_INT, next, i, previous, i, WORLD, IGNORE);
  }
}

static void run_cases(void) {
  at_length();
  ring();
  across_a_barrier();
  across_a_broadcast();
  with_a_choice();
  with_a_buffer();
}
