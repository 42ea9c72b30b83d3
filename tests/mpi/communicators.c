/* Groups, and every way to make a communicator. */
#include "check.h"

static int size_of(MPI_Comm comm) {
  int size = -1;
  MPI_Comm_size(comm, &size);
  return size;
}

static int rank_in(MPI_Comm comm) {
  int rank = -1;
  MPI_Comm_rank(comm, &rank);
  return rank;
}

static int compared_with_world(MPI_Comm comm) {
  int result = -1;
  MPI_Comm_compare(MPI_COMM_WORLD, comm, &result);
  return result;
}

/* Passes a token round, checks that the previous rank is this one of the world, and frees it. */
static void use_and_free(MPI_Comm* comm, int expected_previous) {
  const int size = size_of(*comm), rank = rank_in(*comm);
  int token = world_rank;
  MPI_Status status;
  MPI_Sendrecv_replace(&token, 1, MPI_INT, (rank + 1) % size, 0, MPI_ANY_SOURCE, 0, *comm, &status);
  CHECK_EQ(status.MPI_SOURCE, (rank + size - 1) % size);
  CHECK_EQ(token, expected_previous);
  MPI_Comm_free(comm);
  CHECK(*comm == MPI_COMM_NULL);
}

/* `expected` has a digit for each member: its rank in the world. Frees the group. */
static void check_members(MPI_Group* group, const char* expected) {
  const int ranks[] = {0, 1, 2, 3, 4};
  int in_world[5], size = -1, rank = -1;
  MPI_Group world;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_size(*group, &size);
  CHECK_EQ(size, strlen(expected));
  MPI_Group_translate_ranks(*group, size, ranks, world, in_world);
  for (int i = 0; i < size; ++i) CHECK_EQ(in_world[i], expected[i] - '0');
  const char* me = strchr(expected, '0' + world_rank);
  MPI_Group_rank(*group, &rank);
  CHECK_EQ(rank, me ? me - expected : MPI_UNDEFINED);
  MPI_Group_free(&world);
  MPI_Group_free(group);
  CHECK(*group == MPI_GROUP_NULL);
}

static void groups(void) {
  MPI_Group world, a, b, made;
  int downwards[1][3] = {{4, 0, -2}}, result = -1, translated[2];
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  MPI_Group_incl(world, 3, (int[]){3, 0, 2}, &a);
  MPI_Group_excl(world, 2, (int[]){1, 0}, &b);
  MPI_Group_union(a, b, &made);
  check_members(&made, "3024");
  MPI_Group_intersection(a, b, &made);
  check_members(&made, "32");
  MPI_Group_difference(b, a, &made);
  check_members(&made, "4");
  MPI_Group_difference(a, world, &made);
  CHECK(made == MPI_GROUP_EMPTY);
  check_members(&made, "");
  MPI_Group_range_incl(world, 1, downwards, &made);
  check_members(&made, "420");
  MPI_Group_range_excl(world, 1, downwards, &made);
  check_members(&made, "13");
  MPI_Group_translate_ranks(world, 2, (int[]){1, MPI_PROC_NULL}, a, translated);
  CHECK(translated[0] == MPI_UNDEFINED && translated[1] == MPI_PROC_NULL);
  MPI_Group_compare(a, b, &result);
  CHECK_EQ(result, MPI_UNEQUAL);
  check_members(&a, "302");
  check_members(&b, "234");
  MPI_Group_free(&world);
}

static void duplicates(void) {
  const int previous = (world_rank + 4) % 5;
  MPI_Comm first, second;
  MPI_Request request;
  int found = 1;
  MPI_Comm_idup(MPI_COMM_WORLD, &second, &request);
  MPI_Comm_dup_with_info(MPI_COMM_WORLD, MPI_INFO_NULL, &first);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  CHECK_EQ(compared_with_world(MPI_COMM_WORLD), MPI_IDENT);
  CHECK_EQ(compared_with_world(first), MPI_CONGRUENT);

  MPI_Isend(NULL, 0, MPI_INT, world_rank, 9, second, &request);
  MPI_Probe(world_rank, 9, second, MPI_STATUS_IGNORE);
  MPI_Iprobe(world_rank, 9, first, &found, MPI_STATUS_IGNORE);
  CHECK(!found);
  MPI_Iprobe(world_rank, 9, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
  CHECK(!found);
  MPI_Recv(NULL, 0, MPI_INT, world_rank, 9, second, MPI_STATUS_IGNORE);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  use_and_free(&first, previous);
  use_and_free(&second, previous);
  MPI_Comm_dup(MPI_COMM_SELF, &first);
  use_and_free(&first, world_rank);
}

static void splits(void) {
  MPI_Comm comm;
  MPI_Comm_split(MPI_COMM_WORLD, 7, -world_rank, &comm);
  CHECK_EQ(compared_with_world(comm), MPI_SIMILAR);
  use_and_free(&comm, (world_rank + 1) % 5);

  MPI_Comm_split(MPI_COMM_WORLD, world_rank == 4 ? MPI_UNDEFINED : world_rank % 2, 0, &comm);
  CHECK_EQ(comm == MPI_COMM_NULL, world_rank == 4);
  if (world_rank != 4) {
    CHECK_EQ(compared_with_world(comm), MPI_UNEQUAL);
    use_and_free(&comm, world_rank ^ 2);
  }

  MPI_Comm_split_type(MPI_COMM_WORLD, world_rank == 0 ? MPI_UNDEFINED : MPI_COMM_TYPE_SHARED, 0,
                      MPI_INFO_NULL, &comm);
  CHECK_EQ(comm == MPI_COMM_NULL, world_rank == 0);
  if (world_rank != 0) {
    /* Without shared memory, each rank may be alone. */
    use_and_free(&comm, size_of(comm) == 1 ? world_rank : (world_rank + 2) % 4 + 1);
  }
}

static void from_groups(void) {
  MPI_Group world, pair = MPI_GROUP_EMPTY;
  MPI_Comm comm;
  MPI_Comm_group(MPI_COMM_WORLD, &world);
  if (world_rank != 4) MPI_Group_incl(world, 2, (int[]){world_rank | 1, world_rank & ~1}, &pair);
  MPI_Comm_create(MPI_COMM_WORLD, pair, &comm);
  CHECK_EQ(comm == MPI_COMM_NULL, world_rank == 4);
  if (world_rank != 4) {
    CHECK_EQ(rank_in(comm), 1 - world_rank % 2);
    use_and_free(&comm, world_rank ^ 1);
    MPI_Comm_create_group(MPI_COMM_WORLD, pair, 3, &comm);
    use_and_free(&comm, world_rank ^ 1);
    MPI_Group_free(&pair);
  }
  MPI_Group_free(&world);
}

static void names(void) {
  char name[MPI_MAX_OBJECT_NAME];
  int length = -1;
  MPI_Comm comm;
  MPI_Comm_get_name(MPI_COMM_WORLD, name, &length);
  CHECK(strcmp(name, "MPI_COMM_WORLD") == 0 && length == 14);
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Comm_get_name(comm, name, &length);
  CHECK_EQ(length, 0);
  MPI_Comm_set_name(comm, "halo");
  MPI_Comm_get_name(comm, name, &length);
  CHECK(strcmp(name, "halo") == 0);
  MPI_Comm_free(&comm);
}

int main(void) {
  test_begin();
  CHECK_EQ(world_size, 5);
  groups();
  duplicates();
  splits();
  from_groups();
  names();
  return test_end();
}
