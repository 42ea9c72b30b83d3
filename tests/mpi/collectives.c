/* The collectives that move data: blocking and not, in place and not, with gaps and without, at
 * sizes on both sides of each change of algorithm. */
#include "check.h"
#include "either_form.h"

enum { untouched = -7 };

/* One way to call a collective. Buffers hold ints, `stride` apart. */
static struct {
  MPI_Comm comm;
  int rank;
  int size;
  int count;
  int root;
  int nonblocking;
  int in_place;
  int send_stride;
  int stride;
  MPI_Datatype send_type;
  MPI_Datatype type;
} c;

static int value(int from, int to, int index) {
  return from * 1000003 + to * 7919 + index + c.root;
}

/* Blocks for every rank. Uneven ones lie in reverse order, with gaps, and some are empty. */
struct blocks {
  int* data;
  int counts[64];
  int displacements[64];
  int stride;
  int length;
};

static int uneven_count(int a, int b) { return (a + b) % 3 == 2 ? 0 : c.count + (a + b) % 3; }

/* `other` is -1 for equal blocks; otherwise block r has uneven_count(r, other) elements. */
static struct blocks make_blocks(int number, int other, int stride) {
  struct blocks b = {.stride = stride};
  for (int i = 0; i < number; ++i) {
    const int r = other < 0 ? i : number - 1 - i;
    b.counts[r] = other < 0 ? c.count : uneven_count(r, other);
    b.displacements[r] = b.length;
    b.length += b.counts[r] + (other < 0 ? 0 : 1);
  }
  b.length = b.length * stride + 1;
  b.data = malloc((size_t)b.length * sizeof(int));
  for (int i = 0; i < b.length; ++i) b.data[i] = untouched;
  return b;
}

static int* element(const struct blocks* b, int block, int index) {
  return b->data + (size_t)(b->displacements[block] + index) * b->stride;
}

static void fill(struct blocks* b, int block, int from, int to) {
  for (int i = 0; i < b->counts[block]; ++i) *element(b, block, i) = value(from, to, i);
}

/* Checks a block and erases it, so that finish() can find stray writes. */
static void consume(struct blocks* b, int block, int from, int to) {
  for (int i = 0; i < b->counts[block]; ++i) {
    CHECK_EQ(*element(b, block, i), value(from, to, i));
    *element(b, block, i) = untouched;
  }
}

static void finish(struct blocks* b) {
  for (int i = 0; i < b->length; ++i) CHECK_EQ(b->data[i], untouched);
  free(b->data);
}

static void test_broadcast(void) {
  const int is_root = c.rank == c.root;
  struct blocks b = make_blocks(1, -1, is_root ? c.send_stride : c.stride);
  if (is_root) fill(&b, 0, c.root, 0);
  CALL(MPI_Bcast, MPI_Ibcast, b.data, c.count, is_root ? c.send_type : c.type, c.root);
  consume(&b, 0, c.root, 0);
  finish(&b);
}

static void test_gather(int uneven, int to_all) {
  const int receives = to_all || c.rank == c.root;
  const int in_place = c.in_place && receives;
  struct blocks mine = make_blocks(1, uneven ? c.rank : -1, c.send_stride);
  struct blocks all = make_blocks(c.size, uneven ? 0 : -1, c.stride);
  fill(&mine, 0, c.rank, 0);
  if (in_place) fill(&all, c.rank, c.rank, 0);
  const void* send = in_place ? MPI_IN_PLACE : mine.data;
  const int count = mine.counts[0];
  /* What only the root uses may be anything elsewhere. */
  void* receive = receives ? all.data : NULL;
  MPI_Datatype type = receives ? c.type : MPI_DATATYPE_NULL;
  const int* counts = receives ? all.counts : NULL;

  if (to_all && uneven) {
    CALL(MPI_Allgatherv, MPI_Iallgatherv, send, count, c.send_type, receive, counts,
         all.displacements, type);
  } else if (to_all) {
    CALL(MPI_Allgather, MPI_Iallgather, send, count, c.send_type, receive, c.count, type);
  } else if (uneven) {
    CALL(MPI_Gatherv, MPI_Igatherv, send, count, c.send_type, receive, counts, all.displacements,
         type, c.root);
  } else {
    CALL(MPI_Gather, MPI_Igather, send, count, c.send_type, receive, c.count, type, c.root);
  }
  for (int r = 0; receives && r < c.size; ++r) consume(&all, r, r, 0);
  consume(&mine, 0, c.rank, 0);
  finish(&mine);
  finish(&all);
}

static void test_scatter(int uneven) {
  const int is_root = c.rank == c.root;
  const int in_place = c.in_place && is_root;
  struct blocks all = make_blocks(c.size, uneven ? 0 : -1, c.send_stride);
  struct blocks mine = make_blocks(1, uneven ? c.rank : -1, c.stride);
  for (int r = 0; r < c.size; ++r) fill(&all, r, c.root, r);
  const void* send = is_root ? all.data : NULL;
  void* receive = in_place ? MPI_IN_PLACE : mine.data;
  if (uneven) {
    CALL(MPI_Scatterv, MPI_Iscatterv, send, all.counts, all.displacements, c.send_type, receive,
         mine.counts[0], c.type, c.root);
  } else {
    CALL(MPI_Scatter, MPI_Iscatter, send, c.count, c.send_type, receive, c.count, c.type, c.root);
  }
  if (!in_place) consume(&mine, 0, c.root, c.rank);
  for (int r = 0; r < c.size; ++r) consume(&all, r, c.root, r);
  finish(&mine);
  finish(&all);
}

enum alltoall_form { equal, uneven, typed };

static void test_alltoall(enum alltoall_form form) {
  struct blocks out = make_blocks(c.size, form == equal ? -1 : c.rank, c.send_stride);
  struct blocks in = make_blocks(c.size, form == equal ? -1 : c.rank, c.stride);
  for (int r = 0; r < c.size; ++r) fill(c.in_place ? &in : &out, r, c.rank, r);
  const void* send = c.in_place ? MPI_IN_PLACE : out.data;
  if (form == equal) {
    CALL(MPI_Alltoall, MPI_Ialltoall, send, c.count, c.send_type, in.data, c.count, c.type);
  } else if (form == uneven) {
    CALL(MPI_Alltoallv, MPI_Ialltoallv, send, out.counts, out.displacements, c.send_type, in.data,
         in.counts, in.displacements, c.type);
  } else {
    int send_bytes[64], receive_bytes[64];
    MPI_Datatype send_types[64], types[64];
    for (int r = 0; r < c.size; ++r) {
      send_bytes[r] = out.displacements[r] * out.stride * (int)sizeof(int);
      receive_bytes[r] = in.displacements[r] * in.stride * (int)sizeof(int);
      send_types[r] = c.send_type;
      types[r] = c.type;
    }
    CALL(MPI_Alltoallw, MPI_Ialltoallw, send, out.counts, send_bytes, send_types, in.data,
         in.counts, receive_bytes, types);
  }
  for (int r = 0; r < c.size; ++r) {
    consume(&in, r, r, c.rank);
    if (!c.in_place) consume(&out, r, c.rank, r);
  }
  finish(&in);
  finish(&out);
}

static void test_each_collective(MPI_Comm parent, MPI_Datatype spaced, int variant, int count) {
  c.count = count;
  MPI_Comm_rank(parent, &c.rank);
  MPI_Comm_size(parent, &c.size);
  c.root = (variant + count) % c.size;
  c.nonblocking = variant & 1;
  c.in_place = (variant >> 1 ^ count) & 1;
  c.send_stride = variant % 3 == 1 ? 2 : 1;
  c.stride = variant % 3 == 0 ? 1 : 2;
  c.send_type = c.send_stride == 2 ? spaced : MPI_INT;
  c.type = c.stride == 2 ? spaced : MPI_INT;

  for (int test = 0; test < 10; ++test) {
    /* A new communicator uses messages, and a well-used one shared memory. */
    c.comm = parent;
    if (variant >= 4) MPI_Comm_dup(parent, &c.comm);
    if (test == 0) test_broadcast();
    if (test >= 1 && test <= 4) test_gather(test & 1, test > 2);
    if (test == 5 || test == 6) test_scatter(test & 1);
    if (test >= 7) test_alltoall((enum alltoall_form)(test - 7));
    if (variant >= 4) MPI_Comm_free(&c.comm);
  }
}

/* Nobody leaves a barrier that one rank has not entered. */
static void test_barrier_holds(MPI_Comm comm) {
  int rank;
  MPI_Comm_rank(comm, &rank);
  for (int late = 0; late < world_size; ++late) {
    MPI_Request request;
    int done = 0;
    if (rank == late) {
      for (int r = 1; r < world_size; ++r) {
        MPI_Recv(NULL, 0, MPI_INT, MPI_ANY_SOURCE, late, comm, MPI_STATUS_IGNORE);
      }
      MPI_Ibarrier(comm, &request);
    } else {
      MPI_Ibarrier(comm, &request);
      for (int i = 0; i < 10 && !done; ++i) MPI_Test(&request, &done, MPI_STATUS_IGNORE);
      CHECK(!done);
      MPI_Send(NULL, 0, MPI_INT, late, late, comm);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  }
}

/* More are in flight than tags can tell apart, and their communicator and type are freed. */
static void test_many_in_flight(void) {
  enum { many = 4500 };
  static MPI_Request requests[many];
  static int data[many][3];
  MPI_Comm comm;
  MPI_Datatype ends;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Type_vector(2, 1, 2, MPI_INT, &ends);
  MPI_Type_commit(&ends);
  for (int i = 0; i < many; ++i) {
    data[i][0] = data[i][2] = world_rank + i;
    if (i % 50 == 7) {
      MPI_Iscan(MPI_IN_PLACE, data[i], 3, MPI_INT, MPI_MIN, comm, &requests[i]);
    } else {
      MPI_Ibcast(data[i], 1, ends, 0, comm, &requests[i]);
    }
  }
  MPI_Type_free(&ends);
  MPI_Comm_free(&comm);
  for (int i = many - 1; i >= 0; --i) {
    MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
    CHECK(data[i][0] == i && data[i][1] == 0 && data[i][2] == i);
  }
}

int main(void) {
  static const int counts[] = {0, 1, 30, 31, 129, 600, 4099, 70001};
  test_begin();
  CHECK(world_size <= 64);
  MPI_Datatype spaced;
  MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &spaced);
  MPI_Type_commit(&spaced);
  MPI_Comm reversed;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -world_rank, &reversed);

  test_barrier_holds(MPI_COMM_WORLD);
  for (int variant = 0; variant < 8; ++variant) {
    for (size_t i = 0; i < sizeof counts / sizeof *counts; ++i) {
      if (counts[i] * world_size > 300000 && variant % 5 != 0) continue;
      test_each_collective(reversed, spaced, variant, counts[i]);
    }
  }
  test_barrier_holds(reversed);
  if (on_onward()) test_many_in_flight();

  MPI_Comm_free(&reversed);
  MPI_Type_free(&spaced);
  return test_end();
}
