/* Bad arguments to collectives get the right class, and leave the communicator fit for use. */
#include "check.h"

static void test_bad_arguments(MPI_Comm comm) {
  int in[128] = {0}, out[128], counts[64], displacements[64];
  double real = 0, real_out;
  MPI_Datatype uncommitted;
  MPI_Type_contiguous(2, MPI_INT, &uncommitted);
  for (int r = 0; r < world_size; ++r) {
    counts[r] = r == world_size - 1 ? -1 : 1;
    displacements[r] = r;
  }

  CHECK_ERROR(MPI_Barrier(MPI_COMM_NULL), MPI_ERR_COMM);
  CHECK_ERROR(MPI_Ibarrier(comm, NULL), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Bcast(in, 1, MPI_INT, world_size, comm), MPI_ERR_ROOT);
  CHECK_ERROR(MPI_Bcast(in, -1, MPI_INT, 0, comm), MPI_ERR_COUNT);
  CHECK_ERROR(MPI_Bcast(in, 1, uncommitted, 0, comm), MPI_ERR_TYPE);
  CHECK_ERROR(MPI_Bcast(NULL, 1, MPI_INT, 0, comm), MPI_ERR_BUFFER);
  CHECK_ERROR(MPI_Gather(in, 1, MPI_INT, out, 1, MPI_INT, -1, comm), MPI_ERR_ROOT);
  CHECK_ERROR(MPI_Allgather(in, 2, MPI_INT, out, 1, MPI_INT, comm), MPI_ERR_TRUNCATE);
  CHECK_ERROR(MPI_Allgather(in, 1, MPI_INT, MPI_IN_PLACE, 1, MPI_INT, comm), MPI_ERR_BUFFER);
  CHECK_ERROR(MPI_Allgatherv(in, 1, MPI_INT, out, counts, displacements, MPI_INT, comm),
              MPI_ERR_COUNT);
  CHECK_ERROR(MPI_Allgatherv(in, 1, MPI_INT, out, NULL, displacements, MPI_INT, comm), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Alltoall(in, 1, MPI_INT, out, 2, MPI_INT, comm), MPI_ERR_COUNT);
  CHECK_ERROR(MPI_Reduce(in, out, 1, MPI_INT, MPI_SUM, world_size, comm), MPI_ERR_ROOT);
  CHECK_ERROR(MPI_Allreduce(in, out, 1, MPI_INT, MPI_OP_NULL, comm), MPI_ERR_OP);
  CHECK_ERROR(MPI_Allreduce(&real, &real_out, 1, MPI_DOUBLE, MPI_BAND, comm), MPI_ERR_OP);
  CHECK_ERROR(MPI_Allreduce(in, NULL, 1, MPI_INT, MPI_SUM, comm), MPI_ERR_BUFFER);
  CHECK_ERROR(MPI_Reduce_scatter(in, out, counts, MPI_INT, MPI_SUM, comm), MPI_ERR_COUNT);
  CHECK_ERROR(MPI_Neighbor_alltoall(in, 1, MPI_INT, out, 1, MPI_INT, comm), MPI_ERR_TOPOLOGY);
  MPI_Type_free(&uncommitted);
}

/* Only the root can tell that the last rank sends another size than the root expects. */
static void test_sizes_that_disagree(MPI_Comm comm, int sent, int error_class) {
  int in[3] = {0}, out[129], counts[64], displacements[64];
  for (int r = 0; r < world_size; ++r) {
    counts[r] = 2;
    displacements[r] = 2 * r;
  }
  out[2 * world_size] = -1;
  CHECK_ERROR(MPI_Gatherv(in, world_rank == world_size - 1 ? sent : 2, MPI_INT, out, counts,
                          displacements, MPI_INT, 0, comm),
              world_rank == 0 ? error_class : MPI_SUCCESS);
  CHECK_EQ(out[2 * world_size], -1);
}

/* A null buffer plus 1 or -1 is MPI_IN_PLACE in one ABI or another, but no such thing was passed.
 */
static void test_empty_blocks_of_a_null_buffer(MPI_Comm comm) {
  int counts[64] = {0}, displacements[64] = {1, -1};
  CHECK_ERROR(MPI_Alltoallv(NULL, counts, displacements, MPI_BYTE, NULL, counts, displacements,
                            MPI_BYTE, comm),
              MPI_SUCCESS);
}

/* Only rank 0's block for itself is wrong, and the calls after it still meet their own. */
static void test_own_block_of_the_wrong_size(MPI_Comm comm) {
  int counts[64], more[64], places[64], in[65], out[65];
  for (int i = 0; i < world_size; ++i) counts[i] = more[i] = 1, places[i] = i;
  for (int step = 0; step < 2; ++step) {
    const int wrong = world_rank == 0 && step == 0, expected = wrong ? MPI_ERR_TRUNCATE : 0;
    more[0] = 1 + wrong;
    for (int i = 0; i < 65; ++i) in[i] = step, out[i] = -1;
    CHECK_ERROR(MPI_Gatherv(in, more[0], MPI_INT, out, counts, places, MPI_INT, 0, comm), expected);
    if (world_rank == 0) CHECK_EQ(out[1], step);
    CHECK_ERROR(MPI_Scatterv(in, more, places, MPI_INT, out, 1, MPI_INT, 0, comm), expected);
    if (!wrong) CHECK_EQ(out[0], step);
    out[0] = -1;
    CHECK_ERROR(MPI_Alltoallv(in, more, places, MPI_INT, out, counts, places, MPI_INT, comm),
                expected);
    if (!wrong) CHECK_EQ(out[0], step);
  }
}

int main(void) {
  test_begin();
  test_return_errors();
  CHECK(world_size >= 2 && world_size <= 64);
  /* The repeats span the change from messages to shared memory. */
  for (int repeat = 0; repeat < 12; ++repeat) {
    int sum = 0;
    test_bad_arguments(MPI_COMM_WORLD);
    test_empty_blocks_of_a_null_buffer(MPI_COMM_WORLD);
    test_own_block_of_the_wrong_size(MPI_COMM_WORLD);
    test_sizes_that_disagree(MPI_COMM_WORLD, 3, MPI_ERR_TRUNCATE);
    test_sizes_that_disagree(MPI_COMM_WORLD, repeat % 2, MPI_ERR_ARG);
    CHECK_ERROR(MPI_Allreduce(&repeat, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD), MPI_SUCCESS);
    CHECK_EQ(sum, repeat * world_size);
    CHECK_ERROR(MPI_Allreduce(NULL, NULL, 0, MPI_INT, MPI_SUM, MPI_COMM_WORLD), MPI_SUCCESS);
    CHECK_ERROR(MPI_Bcast(NULL, 0, MPI_INT, 1, MPI_COMM_WORLD), MPI_SUCCESS);
  }
  return test_end();
}
