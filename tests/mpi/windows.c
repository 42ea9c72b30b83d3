/* Access and synchronisation, on each flavour of window. */
#include "check.h"

enum { cells = 100000 }; /* Enough to need a rendezvous. */
enum flavour { created, allocated, dynamic };

static MPI_Win win;
static int* mine;
static MPI_Aint* starts; /* Each rank's displacement of cell 0, */
static int step;         /* and that from one cell to the next. */
static int next, previous;
static int data[cells];

static MPI_Aint at(int rank, int cell) { return starts[rank] + (MPI_Aint)cell * step; }

static void open_window(enum flavour flavour) {
  const MPI_Aint bytes = cells * sizeof(int);
  MPI_Aint start = 0;
  step = flavour == dynamic ? (int)sizeof(int) : 1;
  if (flavour == allocated) {
    MPI_Win_allocate(bytes, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &mine, &win);
  } else if (flavour == created) {
    mine = malloc(bytes);
    MPI_Win_create(mine, bytes, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  } else {
    mine = malloc(bytes);
    MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_WORLD, &win);
    MPI_Win_attach(win, mine, bytes);
    MPI_Get_address(mine, &start);
  }
  MPI_Allgather(&start, 1, MPI_AINT, starts, 1, MPI_AINT, MPI_COMM_WORLD);
}

static void close_window(enum flavour flavour) {
  MPI_Barrier(MPI_COMM_WORLD);
  if (flavour == dynamic) MPI_Win_detach(win, mine);
  MPI_Win_free(&win);
  CHECK(win == MPI_WIN_NULL);
  if (flavour != allocated) free(mine);
}

/* Each rank's own stores are ordered with the others' accesses before and after. */
static void clear(void) {
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_lock(MPI_LOCK_EXCLUSIVE, world_rank, 0, win);
  memset(mine, 0, cells * sizeof(int));
  MPI_Win_unlock(world_rank, win);
  MPI_Barrier(MPI_COMM_WORLD);
}

static void fence_moves_every_size(void) {
  for (int count = 1; count <= cells; count *= 10) {
    for (int i = 0; i < count; ++i) data[i] = world_rank * cells + i + count;
    MPI_Win_fence(MPI_MODE_NOPRECEDE, win);
    MPI_Put(data, count, MPI_INT, next, at(next, 0), count, MPI_INT, win);
    MPI_Put(data, count, MPI_INT, MPI_PROC_NULL, 0, count, MPI_INT, win);
    MPI_Win_fence(0, win);
    for (int i = 0; i < count; ++i) CHECK_EQ(mine[i], previous * cells + i + count);
    memset(data, 0, sizeof data);
    MPI_Get(data, count, MPI_INT, next, at(next, 0), count, MPI_INT, win);
    MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
    for (int i = 0; i < count; ++i) CHECK_EQ(data[i], world_rank * cells + i + count);
  }
}

static void types_may_be_freed_at_once(int count) {
  MPI_Datatype second, third;
  MPI_Type_vector(count, 1, 2, MPI_INT, &second);
  MPI_Type_vector(count, 1, 3, MPI_INT, &third);
  MPI_Type_commit(&second);
  MPI_Type_commit(&third);
  for (int i = 0; i < 2 * count; ++i) data[i] = i + 1;
  clear();
  MPI_Win_fence(0, win);
  MPI_Put(data, 1, second, next, at(next, 0), 1, third, win);
  MPI_Accumulate(data, 1, second, next, at(next, 1), 1, third, MPI_SUM, win);
  MPI_Accumulate(data, count, MPI_INT, next, at(next, 1), 1, third, MPI_SUM, win);
  MPI_Type_free(&second);
  MPI_Type_free(&third);
  MPI_Win_fence(MPI_MODE_NOSUCCEED, win);
  for (int i = 0; i < count; ++i) {
    CHECK_EQ(mine[3 * i], 2 * i + 1);
    CHECK_EQ(mine[3 * i + 1], 3 * i + 2);
    CHECK_EQ(mine[3 * i + 2], 0);
  }
}

static void post_and_start_pair_up(void) {
  MPI_Group world, origin, target;
  MPI_Win_get_group(win, &world);
  MPI_Group_incl(world, 1, &previous, &origin);
  MPI_Group_incl(world, 1, &next, &target);
  for (int round = 0; round < 4; ++round) {
    const int value = 100 * round + world_rank;
    MPI_Win_post(origin, 0, win);
    MPI_Win_start(target, 0, win);
    MPI_Put(&value, 1, MPI_INT, next, at(next, 7), 1, MPI_INT, win);
    MPI_Win_complete(win);
    if (round % 2 == 0) {
      MPI_Win_wait(win);
    } else {
      for (int ended = 0; !ended;) MPI_Win_test(win, &ended);
    }
    CHECK_EQ(mine[7], 100 * round + previous);
  }
  MPI_Group_free(&world);
  MPI_Group_free(&origin);
  MPI_Group_free(&target);
}

static int read_cell(int rank, int cell) {
  int value = -1;
  MPI_Barrier(MPI_COMM_WORLD);
  MPI_Win_lock(MPI_LOCK_SHARED, rank, 0, win);
  MPI_Fetch_and_op(NULL, &value, MPI_INT, rank, at(rank, cell), MPI_NO_OP, win);
  MPI_Win_unlock(rank, win);
  return value;
}

static void an_exclusive_lock_excludes(void) {
  clear();
  for (int i = 0; i < 20; ++i) {
    int value;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Get(&value, 1, MPI_INT, 0, at(0, 3), 1, MPI_INT, win);
    MPI_Win_flush(0, win);
    ++value;
    MPI_Put(&value, 1, MPI_INT, 0, at(0, 3), 1, MPI_INT, win);
    MPI_Win_unlock(0, win);
  }
  CHECK_EQ(read_cell(0, 3), 20 * world_size);
}

static void updates_are_atomic_and_ordered(void) {
  const int one = 1, zero = 0, candidate = world_rank + 1;
  int tickets = 0, before = -1;
  clear();
  MPI_Win_lock_all(0, win);
  for (int i = 0; i < 20; ++i) {
    MPI_Fetch_and_op(&one, &before, MPI_INT, 0, at(0, 0), MPI_SUM, win);
    MPI_Win_flush_local(0, win);
    tickets += before;
  }
  MPI_Compare_and_swap(&candidate, &zero, &before, MPI_INT, 0, at(0, 1), win);
  MPI_Win_flush_all(win);
  int winners = before == 0;

  /* The large update takes longer than the small one, which must not overtake it. */
  const int count = cells - 2;
  int* old = malloc(count * sizeof(int));
  MPI_Request request;
  for (int i = 0; i < count; ++i) data[i] = i;
  MPI_Accumulate(data, count, MPI_INT, next, at(next, 2), count, MPI_INT, MPI_REPLACE, win);
  MPI_Accumulate(&one, 1, MPI_INT, next, at(next, 7), 1, MPI_INT, MPI_SUM, win);
  MPI_Rget_accumulate(data, count, MPI_INT, old, count, MPI_INT, next, at(next, 2), count, MPI_INT,
                      MPI_SUM, win, &request);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  for (int i = 0; i < count; ++i) CHECK_EQ(old[i], i + (i == 5));
  free(old);
  MPI_Win_unlock_all(win);

  const int all = 20 * world_size;
  MPI_Allreduce(MPI_IN_PLACE, &tickets, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  MPI_Allreduce(MPI_IN_PLACE, &winners, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  CHECK_EQ(tickets, all * (all - 1) / 2);
  CHECK_EQ(winners, 1);
  CHECK_EQ(read_cell(next, 7), 11);
}

static void requests_complete_locally(void) {
  MPI_Request requests[2];
  int values[2] = {world_rank + 5, 2};
  clear();
  MPI_Win_lock_all(MPI_MODE_NOCHECK, win);
  MPI_Rput(&values[0], 1, MPI_INT, next, at(next, 0), 1, MPI_INT, win, &requests[0]);
  MPI_Raccumulate(&values[1], 1, MPI_INT, next, at(next, 1), 1, MPI_INT, MPI_BOR, win,
                  &requests[1]);
  MPI_Waitall(2, requests, MPI_STATUSES_IGNORE);
  values[0] = values[1] = -1;
  MPI_Win_flush(next, win);
  MPI_Rget(values, 2, MPI_INT, next, at(next, 0), 2, MPI_INT, win, &requests[0]);
  MPI_Wait(&requests[0], MPI_STATUS_IGNORE);
  CHECK_EQ(values[0], world_rank + 5);
  CHECK_EQ(values[1], 2);
  MPI_Win_unlock_all(win);
}

static void shared_parts_follow_each_other(void) {
  MPI_Comm host;
  int rank, size, unit, found, *flavour, *own, *first;
  MPI_Aint bytes;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
  MPI_Comm_rank(host, &rank);
  MPI_Comm_size(host, &size);
  MPI_Win_allocate_shared(3 * sizeof(int), sizeof(int), MPI_INFO_NULL, host, &own, &win);
  MPI_Win_shared_query(win, 0, &bytes, &unit, &first);
  MPI_Win_get_attr(win, MPI_WIN_CREATE_FLAVOR, &flavour, &found);
  CHECK(found && *flavour == MPI_WIN_FLAVOR_SHARED);
  CHECK(bytes == 3 * sizeof(int) && unit == sizeof(int) && own == first + 3 * rank);
  MPI_Win_lock_all(0, win);
  own[1] = rank + 40;
  MPI_Win_sync(win);
  MPI_Barrier(host);
  MPI_Win_sync(win);
  for (int i = 0; i < size; ++i) CHECK_EQ(first[3 * i + 1], i + 40);
  MPI_Win_unlock_all(win);
  MPI_Win_free(&win);
  MPI_Comm_free(&host);
}

/* As with empty arrays, whose addresses may be null or those of their neighbours. */
static void empty_regions_disturb_no_other(void) {
  int cell = 5, found = 0;
  void* const addresses[] = {NULL, NULL, &cell};
  MPI_Aint address;
  MPI_Get_address(&cell, &address);
  MPI_Win_create_dynamic(MPI_INFO_NULL, MPI_COMM_SELF, &win);
  for (int i = 0; i < 3; ++i) MPI_Win_attach(win, addresses[i], 0);
  MPI_Win_attach(win, &cell, sizeof cell);
  for (int i = 0; i < 3; ++i) MPI_Win_detach(win, addresses[i]);
  MPI_Win_lock(MPI_LOCK_SHARED, 0, 0, win);
  MPI_Get(&found, 1, MPI_INT, 0, address, 1, MPI_INT, win);
  MPI_Win_unlock(0, win);
  CHECK_EQ(found, cell);
  MPI_Win_detach(win, &cell);
  MPI_Win_free(&win);
}

static void mistakes_are_named(enum flavour flavour) {
  int value = 0;
  MPI_Win_set_errhandler(win, MPI_ERRORS_RETURN);
  CHECK_ERROR(MPI_Put(&value, 1, MPI_INT, next, at(next, 0), 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
  CHECK_ERROR(MPI_Win_unlock(next, win), MPI_ERR_RMA_SYNC);
  CHECK_ERROR(MPI_Win_wait(win), MPI_ERR_RMA_SYNC);
  CHECK_ERROR(MPI_Win_lock(-77, next, 0, win), MPI_ERR_LOCKTYPE);
  CHECK_ERROR(MPI_Win_lock(MPI_LOCK_SHARED, world_size, 0, win), MPI_ERR_RANK);
  CHECK_ERROR(MPI_Win_attach(win, mine, 4),
              flavour == dynamic ? MPI_ERR_RMA_ATTACH : MPI_ERR_RMA_FLAVOR);
  MPI_Win_start(MPI_GROUP_EMPTY, 0, win);
  CHECK_ERROR(MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win), MPI_ERR_RMA_SYNC);
  MPI_Win_complete(win);
  MPI_Win_fence(0, win); /* The lock shows that this begins no epoch. */
  MPI_Win_lock(MPI_LOCK_SHARED, next, 0, win);
  CHECK_ERROR(MPI_Win_free(&win), MPI_ERR_RMA_SYNC);
  CHECK_ERROR(MPI_Put(data, 2, MPI_INT, next, at(next, 0), 1, MPI_INT, win), MPI_ERR_TYPE);
  for (int count = 1; count <= cells; count += cells - 1) {
    /* Only the target can refuse an access to a dynamic window. */
    int code =
        MPI_Put(data, count, MPI_INT, next, at(next, cells - count + 1), count, MPI_INT, win);
    CHECK_ERROR(flavour == dynamic ? MPI_Win_flush(next, win) : code, MPI_ERR_RMA_RANGE);
    code = MPI_Get(data, count, MPI_INT, next, at(next, cells - count + 1), count, MPI_INT, win);
    CHECK_ERROR(flavour == dynamic ? MPI_Win_flush(next, win) : code, MPI_ERR_RMA_RANGE);
  }
  CHECK_EQ(MPI_Win_unlock(next, win), MPI_SUCCESS);
  CHECK_ERROR(MPI_Put(&value, 1, MPI_INT, next, at(next, 0), 1, MPI_INT, win), MPI_ERR_RMA_SYNC);
  MPI_Win_set_errhandler(win, MPI_ERRORS_ARE_FATAL);
}

int main(void) {
  test_begin();
  next = (world_rank + 1) % world_size;
  previous = (world_rank + world_size - 1) % world_size;
  starts = malloc(world_size * sizeof *starts);
  for (enum flavour flavour = created; flavour <= dynamic; ++flavour) {
    open_window(flavour);
    if (on_onward()) mistakes_are_named(flavour);
    MPI_Barrier(MPI_COMM_WORLD);
    fence_moves_every_size();
    types_may_be_freed_at_once(5);
    types_may_be_freed_at_once(cells / 3);
    post_and_start_pair_up();
    an_exclusive_lock_excludes();
    updates_are_atomic_and_ordered();
    requests_complete_locally();
    close_window(flavour);
  }
  shared_parts_follow_each_other();
  if (on_onward()) empty_regions_disturb_no_other(); /* MPICH refuses to detach null. */
  free(starts);
  return test_end();
}
