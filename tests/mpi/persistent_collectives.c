/* Persistent collectives, started again and again, and in another order on each rank. */
#include "check.h"

enum { most_ranks = 8, kinds = 7 };

static void subtract(void* in, void* inout, int* count, MPI_Datatype* type) {
  int size = 0;
  MPI_Type_size(*type, &size);
  CHECK_EQ(size, sizeof(int));
  for (int i = 0; i < *count; ++i) ((int*)inout)[i] += ((int*)in)[i] - 1;
}

int main(void) {
  test_begin();
  const int n = world_size, last = n - 1;
  int mine = 0, sum = 0, prefix = 0, own_sum = 0, told = 0, each[most_ranks], all[most_ranks],
      swapped[most_ranks], sides[2];
  int counts[most_ranks], places[most_ranks];
  for (int r = 0; r < n; ++r) {
    counts[r] = 1;
    places[r] = last - r;
  }
  MPI_Comm ring;
  MPI_Datatype one;
  MPI_Op op;
  MPI_Cart_create(MPI_COMM_WORLD, 1, &n, (int[]){1}, 0, &ring);
  MPI_Type_contiguous(1, MPI_INT, &one);
  MPI_Type_commit(&one);
  MPI_Op_create(subtract, 1, &op);

  MPI_Request requests[kinds];
  MPI_Allreduce_init(&mine, &sum, 1, MPI_INT, MPI_SUM, ring, MPI_INFO_NULL, &requests[0]);
  MPI_Allreduce_init(&mine, &own_sum, 1, one, op, ring, MPI_INFO_NULL, &requests[1]);
  MPI_Scan_init(&mine, &prefix, 1, MPI_INT, MPI_SUM, ring, MPI_INFO_NULL, &requests[2]);
  MPI_Bcast_init(&told, 1, MPI_INT, last, ring, MPI_INFO_NULL, &requests[3]);
  MPI_Allgatherv_init(&mine, 1, one, all, counts, places, one, ring, MPI_INFO_NULL, &requests[4]);
  MPI_Alltoall_init(each, 1, MPI_INT, swapped, 1, MPI_INT, ring, MPI_INFO_NULL, &requests[5]);
  MPI_Neighbor_allgather_init(&mine, 1, MPI_INT, sides, 1, MPI_INT, ring, MPI_INFO_NULL,
                              &requests[6]);
  MPI_Type_free(&one);
  MPI_Op_free(&op);
  MPI_Comm_free(&ring);

  /* Enough rounds for the collectives to move into shared memory. */
  for (int round = 0; round < 20; ++round) {
    mine = world_rank + round;
    told = world_rank == last ? 100 + round : -1;
    for (int r = 0; r < n; ++r) each[r] = 10 * mine + r;
    for (int i = 0; i < kinds; ++i) MPI_Start(&requests[(i + world_rank * (round + 1)) % kinds]);
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Waitall(kinds, requests, MPI_STATUSES_IGNORE);

    CHECK_EQ(sum, n * last / 2 + n * round);
    CHECK_EQ(own_sum, sum - last);
    CHECK_EQ(prefix, world_rank * (world_rank + 1) / 2 + (world_rank + 1) * round);
    CHECK_EQ(told, 100 + round);
    for (int r = 0; r < n; ++r)
      CHECK(all[last - r] == r + round && swapped[r] == 10 * (r + round) + world_rank);
    CHECK(sides[0] == (world_rank + last) % n + round && sides[1] == (world_rank + 1) % n + round);
  }
  for (int i = 0; i < kinds; ++i) MPI_Request_free(&requests[i]);

  MPI_Barrier_init(MPI_COMM_WORLD, MPI_INFO_NULL, &requests[0]);
  MPI_Request_free(&requests[0]);
  return test_end();
}
