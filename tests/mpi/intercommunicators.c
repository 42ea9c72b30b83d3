/* Intercommunicators within one job. Every third rank is in the second group. */
#include "check.h"
#include "either_form.h"

enum { most = 16, long_count = 100000 };

static struct {
  MPI_Comm comm;
  int nonblocking;
} c;
static MPI_Comm own_group;
static int side, rank, size, remote_size;
static int remote[most]; /* The world's rank of each remote rank. */

static int sum_of_remote(void) {
  int sum = 0;
  for (int i = 0; i < remote_size; ++i) sum += remote[i];
  return sum;
}

static void create(void) {
  side = world_rank % 3 == 1;
  MPI_Comm_split(MPI_COMM_WORLD, side, 0, &own_group);
  /* The leaders' messages must not meet a receive of the program's. */
  MPI_Request bystander;
  int value = 0;
  MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &bystander);
  MPI_Intercomm_create(own_group, 0, MPI_COMM_WORLD, !side, 7, &c.comm);
  MPI_Send(&world_size, 1, MPI_INT, world_rank, 0, MPI_COMM_WORLD);
  MPI_Wait(&bystander, MPI_STATUS_IGNORE);
  CHECK_EQ(value, world_size);

  int inter = 0;
  MPI_Comm_test_inter(c.comm, &inter);
  CHECK(inter);
  MPI_Comm_rank(c.comm, &rank);
  MPI_Comm_size(c.comm, &size);
  MPI_Comm_remote_size(c.comm, &remote_size);
  CHECK_EQ(size + remote_size, world_size);
  MPI_Group group;
  MPI_Group world;
  MPI_Comm_remote_group(c.comm, &group);
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  for (int i = 0; i < remote_size; ++i) {
    MPI_Group_translate_ranks(group, 1, &i, world, &remote[i]);
    CHECK_EQ(remote[i] % 3 == 1, !side);
  }
  MPI_Group_free(&group);
  MPI_Group_free(&world);
}

static void messages(void) {
  MPI_Request sends[most];
  for (int i = 0; i < remote_size; ++i) MPI_Isend(&world_rank, 1, MPI_INT, i, 3, c.comm, &sends[i]);
  for (int i = 0; i < remote_size; ++i) {
    int value = -1;
    MPI_Status status;
    MPI_Recv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 3, c.comm, &status);
    CHECK_EQ(value, remote[status.MPI_SOURCE]);
  }
  for (int i = 0; i < remote_size; ++i) MPI_Wait(&sends[i], MPI_STATUS_IGNORE);
}

/* Associative, but not commutative: it keeps the operand of the lowest rank. */
static void keep_first(void* in, void* inout, int* count, MPI_Datatype* type) {
  (void)type;
  memcpy(inout, in, (size_t)*count * sizeof(int));
}

/* The last rank of one group is the root. What a rank does not use is null. */
static void as_root(void) {
  static int data[long_count];
  int all[2 * most];
  int counts[most];
  int offsets[most];
  for (int i = 0; i < long_count; ++i) data[i] = i + world_rank;
  CALL(MPI_Bcast, MPI_Ibcast, data, long_count, MPI_INT, MPI_ROOT);
  CALL(MPI_Reduce, MPI_Ireduce, NULL, all, 1, MPI_INT, MPI_SUM, MPI_ROOT);
  CHECK_EQ(all[0], sum_of_remote());
  CALL(MPI_Gather, MPI_Igather, NULL, 0, MPI_INT, all, 1, MPI_INT, MPI_ROOT);
  for (int i = 0; i < remote_size; ++i) {
    CHECK_EQ(all[i], remote[i]);
    counts[i] = 1;
    offsets[i] = 2 * (remote_size - 1 - i);
  }
  CALL(MPI_Scatter, MPI_Iscatter, all, 1, MPI_INT, NULL, 0, MPI_INT, MPI_ROOT);
  CALL(MPI_Gatherv, MPI_Igatherv, NULL, 0, MPI_INT, all, counts, offsets, MPI_INT, MPI_ROOT);
  for (int i = 0; i < remote_size; ++i) CHECK_EQ(all[offsets[i]], remote[i]);
  CALL(MPI_Scatterv, MPI_Iscatterv, all, counts, offsets, MPI_INT, NULL, 0, MPI_INT, MPI_ROOT);
}

static void beside_root(void) {
  CALL(MPI_Bcast, MPI_Ibcast, NULL, 0, MPI_INT, MPI_PROC_NULL);
  CALL(MPI_Reduce, MPI_Ireduce, NULL, NULL, 1, MPI_INT, MPI_SUM, MPI_PROC_NULL);
  CALL(MPI_Gather, MPI_Igather, NULL, 0, MPI_INT, NULL, 0, MPI_INT, MPI_PROC_NULL);
  CALL(MPI_Scatter, MPI_Iscatter, NULL, 0, MPI_INT, NULL, 0, MPI_INT, MPI_PROC_NULL);
  CALL(MPI_Gatherv, MPI_Igatherv, NULL, 0, MPI_INT, NULL, NULL, NULL, MPI_INT, MPI_PROC_NULL);
  CALL(MPI_Scatterv, MPI_Iscatterv, NULL, NULL, NULL, MPI_INT, NULL, 0, MPI_INT, MPI_PROC_NULL);
}

static void facing_root(void) {
  static int data[long_count];
  const int root = remote_size - 1;
  int got = -1;
  CALL(MPI_Bcast, MPI_Ibcast, data, long_count, MPI_INT, root);
  for (int i = 0; i < long_count; ++i) CHECK_EQ(data[i], i + remote[root]);
  CALL(MPI_Reduce, MPI_Ireduce, &world_rank, NULL, 1, MPI_INT, MPI_SUM, root);
  CALL(MPI_Gather, MPI_Igather, &world_rank, 1, MPI_INT, NULL, 0, MPI_INT, root);
  CALL(MPI_Scatter, MPI_Iscatter, NULL, 0, MPI_INT, &got, 1, MPI_INT, root);
  CHECK_EQ(got, world_rank);
  CALL(MPI_Gatherv, MPI_Igatherv, &world_rank, 1, MPI_INT, NULL, NULL, NULL, MPI_INT, root);
  got = -1;
  CALL(MPI_Scatterv, MPI_Iscatterv, NULL, NULL, NULL, MPI_INT, &got, 1, MPI_INT, root);
  CHECK_EQ(got, world_rank);
}

static void without_root(void) {
  int in[most * most];
  int out[2 * most];
  int counts[most];
  int offsets[most];
  if (c.nonblocking) {
    MPI_Request request;
    MPI_Ibarrier(c.comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  } else {
    MPI_Barrier(c.comm);
  }
  CALL(MPI_Allreduce, MPI_Iallreduce, &world_rank, out, 1, MPI_INT, MPI_SUM);
  CHECK_EQ(out[0], sum_of_remote());
  MPI_Op first;
  MPI_Op_create(keep_first, 0, &first);
  CALL(MPI_Allreduce, MPI_Iallreduce, &world_rank, out, 1, MPI_INT, first);
  CHECK_EQ(out[0], remote[0]);
  MPI_Op_free(&first);

  /* The groups' blocks differ in size. */
  in[0] = in[1] = world_rank;
  CALL(MPI_Allgather, MPI_Iallgather, in, 1 + side, MPI_INT, out, 2 - side, MPI_INT);
  for (int i = 0; i < remote_size * (2 - side); ++i) CHECK_EQ(out[i], remote[i / (2 - side)]);
  for (int i = 0; i < remote_size; ++i) {
    counts[i] = 1;
    offsets[i] = remote_size - 1 - i;
  }
  CALL(MPI_Allgatherv, MPI_Iallgatherv, in, 1, MPI_INT, out, counts, offsets, MPI_INT);
  for (int i = 0; i < remote_size; ++i) CHECK_EQ(out[offsets[i]], remote[i]);

  for (int i = 0; i < most * most; ++i) in[i] = 1000 * world_rank + i;
  CALL(MPI_Alltoall, MPI_Ialltoall, in, 1, MPI_INT, out, 1, MPI_INT);
  for (int i = 0; i < remote_size; ++i) CHECK_EQ(out[i], 1000 * remote[i] + rank);
  CALL(MPI_Alltoallv, MPI_Ialltoallv, in, counts, offsets, MPI_INT, out, counts, offsets, MPI_INT);
  for (int i = 0; i < remote_size; ++i)
    CHECK_EQ(out[offsets[i]], 1000 * remote[i] + size - 1 - rank);
  CALL(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, in, out, remote_size, MPI_INT, MPI_SUM);
  for (int i = 0; i < remote_size; ++i) {
    CHECK_EQ(out[i], 1000 * sum_of_remote() + remote_size * (rank * remote_size + i));
  }
}

static void persistent(void) {
  MPI_Request request;
  int mine = 0;
  int sum = 0;
  MPI_Allreduce_init(&mine, &sum, 1, MPI_INT, MPI_SUM, c.comm, MPI_INFO_NULL, &request);
  for (int round = 1; round <= 3; ++round) {
    mine = round * world_rank;
    MPI_Start(&request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK_EQ(sum, round * sum_of_remote());
  }
  MPI_Request_free(&request);
}

static int compared_and_freed(MPI_Comm first, MPI_Comm second) {
  int result = -1;
  MPI_Barrier(second);
  MPI_Comm_compare(first, second, &result);
  MPI_Comm_free(&second);
  return result;
}

static void derived(void) {
  MPI_Comm made;
  MPI_Request request;
  MPI_Comm_idup(c.comm, &made, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK_EQ(compared_and_freed(c.comm, made), MPI_CONGRUENT);
  MPI_Comm_dup(own_group, &made);
  CHECK_EQ(compared_and_freed(c.comm, made), MPI_UNEQUAL);
  MPI_Comm_split(c.comm, 0, -rank, &made);
  CHECK_EQ(compared_and_freed(c.comm, made), world_size == 2 ? MPI_CONGRUENT : MPI_SIMILAR);

  MPI_Comm_split(c.comm, rank, 0, &made);
  CHECK_EQ(made != MPI_COMM_NULL, rank < remote_size);
  if (made != MPI_COMM_NULL) {
    int partner = -1;
    MPI_Allgather(&world_rank, 1, MPI_INT, &partner, 1, MPI_INT, made);
    CHECK_EQ(partner, remote[rank]);
    MPI_Comm_free(&made);
  }

  MPI_Group all;
  MPI_Group last;
  const int last_rank = size - 1;
  MPI_Comm_group(c.comm, &all);
  MPI_Group_incl(all, 1, &last_rank, &last);
  MPI_Comm_create(c.comm, last, &made);
  CHECK_EQ(made != MPI_COMM_NULL, rank == last_rank);
  if (made != MPI_COMM_NULL) MPI_Comm_free(&made);
  MPI_Group_free(&all);
  MPI_Group_free(&last);

  for (int high_side = 0; high_side < 2; ++high_side) {
    int merged_rank = -1;
    MPI_Intercomm_merge(c.comm, side == high_side, &made);
    MPI_Comm_rank(made, &merged_rank);
    CHECK_EQ(merged_rank, side == high_side ? remote_size + rank : rank);
    MPI_Comm_free(&made);
  }
  MPI_Intercomm_merge(c.comm, 1, &made);
  CHECK(compared_and_freed(MPI_COMM_WORLD, made) != MPI_UNEQUAL);
}

static void refusals(void) {
  int values[2] = {0, 0};
  MPI_Comm made;
  MPI_Win win;
  test_return_errors();
  MPI_Comm_set_errhandler(c.comm, MPI_ERRORS_RETURN);
  CHECK_ERROR(MPI_Send(values, 1, MPI_INT, remote_size, 0, c.comm), MPI_ERR_RANK);
  CHECK_ERROR(MPI_Bcast(values, 1, MPI_INT, remote_size, c.comm), MPI_ERR_ROOT);
  CHECK_ERROR(MPI_Bcast(values, 1, MPI_INT, MPI_ROOT, MPI_COMM_WORLD), MPI_ERR_ROOT);
  CHECK_ERROR(MPI_Scan(values, values + 1, 1, MPI_INT, MPI_SUM, c.comm), MPI_ERR_COMM);
  CHECK_ERROR(MPI_Win_create_dynamic(MPI_INFO_NULL, c.comm, &win), MPI_ERR_COMM);
  CHECK_ERROR(MPI_Comm_remote_size(MPI_COMM_WORLD, values), MPI_ERR_COMM);
  CHECK_ERROR(MPI_Intercomm_merge(MPI_COMM_WORLD, 0, &made), MPI_ERR_COMM);
  CHECK_ERROR(MPI_Intercomm_create(MPI_COMM_WORLD, 0, MPI_COMM_WORLD, 0, 1, &made), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Intercomm_create(MPI_COMM_WORLD, 0, MPI_COMM_WORLD, 0, -5, &made), MPI_ERR_TAG);
  CHECK_ERROR(MPI_Allreduce(MPI_IN_PLACE, values, 1, MPI_INT, MPI_SUM, c.comm), MPI_ERR_BUFFER);
  CHECK_ERROR(MPI_Reduce_scatter_block(MPI_IN_PLACE, values, 0, MPI_INT, MPI_SUM, c.comm),
              MPI_ERR_BUFFER);

  /* A leader that is sent too much must not pass on what it has as if all were well. */
  const int root = side == 0 ? 0 : rank == 0 ? MPI_ROOT : MPI_PROC_NULL;
  CHECK_EQ(MPI_Bcast(values, 1 + side, MPI_INT, root, c.comm) != MPI_SUCCESS, side == 0);
}

int main(void) {
  test_begin();
  CHECK(world_size <= most);
  create();
  messages();
  for (c.nonblocking = 0; c.nonblocking < 2; ++c.nonblocking) {
    for (int root_side = 0; root_side < 2; ++root_side) {
      (side != root_side ? facing_root : rank == size - 1 ? as_root : beside_root)();
    }
    without_root();
  }
  persistent();
  derived();
  refusals();
  MPI_Comm_free(&c.comm);
  MPI_Comm_free(&own_group);
  return test_end();
}
