#include "twins.h"

static MPI_Datatype pair_of(MPI_Datatype first, MPI_Datatype second) {
  MPI_Datatype pair;
  MPI_Type_create_struct(2, (int[]){1, 1}, (MPI_Aint[]){0, 4}, (MPI_Datatype[]){first, second},
                         &pair);
  MPI_Type_commit(&pair);
  return pair;
}

static void messages(void) {
  int out[8] = {0}, in[8];
  MPI_Datatype mixed = pair_of(MPI_INT, MPI_FLOAT);
  MPI_Datatype other = wrong ? pair_of(MPI_FLOAT, MPI_INT) : pair_of(MPI_INT, MPI_FLOAT);
  MPI_Datatype column;
  MPI_Type_vector(4, 1, 2, MPI_INT, &column);
  MPI_Type_commit(&column);
  MPI_Message message;
  if (world_rank == 0) {
    MPI_Send(out, 1, column, 1, 0, WORLD);  /* <a> */
    MPI_Send(out, 3, mixed, 1, 1, WORLD);   /* <b> */
    MPI_Send(out, 2, MPI_INT, 1, 2, WORLD); /* <c> */
    MPI_Send(out, 2, MPI_INT, 1, 3, WORLD);
  } else if (world_rank == 1) {
    MPI_Recv(in, 8, wrong ? MPI_FLOAT : MPI_INT32_T, 0, 0, WORLD, IGNORE); /* <a> */
    MPI_Recv(in, 4, other, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, IGNORE);    /* <b> */
    MPI_Mprobe(0, 2, WORLD, &message, IGNORE);
    MPI_Mrecv(in, 2, wrong ? MPI_UNSIGNED : MPI_INT, &message, IGNORE); /* <c> */
    MPI_Recv(in, 8, MPI_PACKED, 0, 3, WORLD, IGNORE);
  }
  MPI_Type_free(&mixed);
  MPI_Type_free(&other);
  MPI_Type_free(&column);
}

/* The order of posting decides which receive gets which message, not the order of the waits. */
static void matching_order(void) {
  int number, sent = 1;
  double real = 2;
  MPI_Request requests[3];
  if (world_rank == 1) {
    MPI_Irecv(&real, 1, MPI_DOUBLE, 0, 0, WORLD, &requests[0]);
    MPI_Cancel(&requests[0]);
    MPI_Wait(&requests[0], IGNORE);
    MPI_Irecv(&number, 1, MPI_INT, MPI_ANY_SOURCE, 0, WORLD, &requests[1]);
    MPI_Irecv(&real, 1, MPI_DOUBLE, 0, 0, WORLD, &requests[2]);
  }
  MPI_Barrier(WORLD);
  if (world_rank == 0) {
    MPI_Send(&sent, 1, MPI_INT, 1, 0, WORLD);
    MPI_Send(&real, 1, MPI_DOUBLE, 1, 0, WORLD);
  } else if (world_rank == 1) {
    MPI_Wait(&requests[2], IGNORE);
    MPI_Wait(&requests[1], IGNORE);
  }
}

static void collectives(void) {
  int out[3] = {0}, in[3], ones[3] = {1, 1, 1}, places[3] = {0, 1, 2};
  MPI_Datatype type = wrong && world_rank == 2 ? MPI_FLOAT : MPI_INT;
  MPI_Bcast(out, 2, type, 0, WORLD);                                        /* <d> */
  MPI_Allreduce(out, in, 1, type, MPI_SUM, WORLD);                          /* <e> */
  MPI_Alltoallv(out, ones, places, MPI_INT, in, ones, places, type, WORLD); /* <f> */
  MPI_Gather(out, 1, MPI_INT, in, 1, world_rank ? MPI_FLOAT : MPI_INT, 0, WORLD);

  MPI_Comm half, both;
  MPI_Comm_split(WORLD, world_rank == 2, 0, &half);
  MPI_Intercomm_create(half, 0, WORLD, world_rank == 2 ? 0 : 2, 5, &both);
  const int roots[3] = {MPI_PROC_NULL, MPI_ROOT, 1};
  MPI_Bcast(out, 1, type, roots[world_rank], both); /* <g> */
  MPI_Comm_free(&both);
  MPI_Comm_free(&half);
}

static void one_sided(void) {
  int exposed, out = 0;
  MPI_Win window;
  MPI_Win_create(&exposed, sizeof exposed, 1, MPI_INFO_NULL, WORLD, &window);
  MPI_Win_fence(0, window);
  MPI_Put(&out, 1, MPI_INT, next, 0, 1, wrong ? MPI_FLOAT : MPI_INT, window); /* <h> */
  MPI_Win_fence(0, window);
  MPI_Win_free(&window);
}

static void run_cases(void) {
  messages();
  matching_order();
  collectives();
  one_sided();
}
