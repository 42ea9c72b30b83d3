/* The collectives that combine data: their results, their order of operands, and their bits. */
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

#include "check.h"
#include "either_form.h"

/* The map x -> a x + b. Composing such maps is associative, and not commutative. */
struct map {
  unsigned a;
  unsigned gap;
  unsigned b;
};

enum { gap_mark = 77 };
static pthread_t main_thread;

static struct map then(struct map first, struct map second) {
  return (struct map){first.a * second.a, gap_mark, first.b * second.a + second.b};
}

static void compose(void* in, void* in_out, int* count, MPI_Datatype* type) {
  const struct map* left = in;
  struct map* right = in_out;
  (void)type;
  CHECK(pthread_equal(pthread_self(), main_thread));
  for (int i = 0; i < *count; ++i) {
    const struct map both = then(left[i], right[i]);
    right[i].a = both.a;
    right[i].b = both.b;
  }
}

static struct {
  MPI_Comm comm;
  MPI_Datatype type;
  MPI_Op op;
  int count; /* Of maps; for MPI_SUM, each is three unsigned numbers. */
  int root;
  int nonblocking;
  int in_place;
} c;

static struct map operand(int rank, int index) {
  return (struct map){2U * (unsigned)(rank + index) + 3, gap_mark, (unsigned)(rank * 31 + index)};
}

static void check_result(const struct map* result, int first, int count, int ranks) {
  for (int i = 0; i < count; ++i) {
    struct map expected = operand(0, first + i);
    for (int r = 1; r < ranks; ++r) {
      const struct map next = operand(r, first + i);
      const struct map sum = {expected.a + next.a, expected.gap + next.gap, expected.b + next.b};
      expected = c.op == MPI_SUM ? sum : then(expected, next);
    }
    CHECK(memcmp(&result[i], &expected, sizeof expected) == 0);
  }
}

enum form { reduce, allreduce, scan, exscan, scatter_equal, scatter_uneven, forms };

static void test_form(enum form form) {
  const int per_map = c.op == MPI_SUM ? 3 : 1;
  int counts[64];
  int total = 0;
  int first = 0;
  for (int r = 0; r < world_size; ++r) {
    const int share = c.count / world_size + 1;
    counts[r] = per_map * (form == scatter_equal ? share : share * ((r + c.root) % 3));
    if (r == world_rank) first = total;
    total += counts[r] / per_map;
  }
  if (form < scatter_equal) total = c.count;

  const int in_place = c.in_place && (form != reduce || world_rank == c.root);
  struct map* in = malloc((size_t)(total + 1) * sizeof *in);
  struct map* out = calloc((size_t)total + 1, sizeof *out);
  for (int i = 0; i <= total; ++i) {
    in[i] = operand(world_rank, i);
    out[i] = in_place ? in[i] : (struct map){0, gap_mark, 0};
  }
  const struct map beyond = out[total];
  const void* send = in_place ? MPI_IN_PLACE : in;
  const int count = c.count * per_map;

  if (form == reduce) {
    CALL(MPI_Reduce, MPI_Ireduce, send, world_rank == c.root ? out : NULL, count, c.type, c.op,
         c.root);
    if (world_rank == c.root) check_result(out, 0, total, world_size);
  } else if (form == allreduce) {
    CALL(MPI_Allreduce, MPI_Iallreduce, send, out, count, c.type, c.op);
    check_result(out, 0, total, world_size);
  } else if (form == scan) {
    CALL(MPI_Scan, MPI_Iscan, send, out, count, c.type, c.op);
    check_result(out, 0, total, world_rank + 1);
  } else if (form == exscan) {
    CALL(MPI_Exscan, MPI_Iexscan, send, out, count, c.type, c.op);
    if (world_rank != 0) check_result(out, 0, total, world_rank);
  } else {
    if (form == scatter_equal) {
      CALL(MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block, send, out, counts[0], c.type, c.op);
    } else {
      CALL(MPI_Reduce_scatter, MPI_Ireduce_scatter, send, out, counts, c.type, c.op);
    }
    check_result(out, first, counts[world_rank] / per_map, world_size);
  }
  CHECK(memcmp(&out[total], &beyond, sizeof beyond) == 0);
  for (int i = 0; i < total; ++i) CHECK_EQ(in[i].b, operand(world_rank, i).b);
  free(in);
  free(out);
}

static uint64_t mix(uint64_t x) {
  x = (x ^ x >> 31) * 0x9e3779b97f4a7c15U;
  return x ^ x >> 29;
}

/* Magnitudes differ widely, so that another bracketing gives other bits. */
static double addend(int rank, int index) {
  const uint64_t bits = mix(mix((uint64_t)rank + 1) + (uint64_t)index);
  return ((double)(bits >> 12) - 2e15) / (double)(UINT64_C(3) << bits % 20);
}

/* The documented bracketing: a perfect tree, whose first `pairs` leaves each hold two ranks. */
static double bracketed(int leaf, int width, int pairs, int index) {
  if (width > 1) {
    return bracketed(leaf, width / 2, pairs, index) +
           bracketed(leaf + width / 2, width / 2, pairs, index);
  }
  return leaf < pairs ? addend(2 * leaf, index) + addend(2 * leaf + 1, index)
                      : addend(leaf + pairs, index);
}

static void test_same_bits(int count) {
  const size_t bytes = (size_t)count * sizeof(double);
  double* in = malloc(bytes);
  double* out = malloc(bytes);
  double* expected = malloc(bytes);
  int leaves = 1;
  while (2 * leaves <= world_size) leaves *= 2;
  int order_matters = 0;
  for (int i = 0; i < count; ++i) {
    in[i] = addend(world_rank, i);
    expected[i] = bracketed(0, leaves, world_size - leaves, i);
    double backwards = 0;
    for (int r = world_size - 1; r >= 0; --r) backwards += addend(r, i);
    order_matters |= backwards != expected[i];
  }
  CHECK(order_matters || world_size < 3);

  /* The repeats span the communicator's change from messages to shared memory. */
  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  for (int repeat = 0; repeat < 7; ++repeat) {
    const int root = repeat % world_size;
    const int share = count / world_size;
    usleep((unsigned)(mix((uint64_t)repeat * 64 + (uint64_t)world_rank) % 500));
    MPI_Allreduce(in, memset(out, 0, bytes), count, MPI_DOUBLE, MPI_SUM, comm);
    CHECK(memcmp(out, expected, bytes) == 0);
    MPI_Reduce(in, memset(out, 0, bytes), count, MPI_DOUBLE, MPI_SUM, root, comm);
    CHECK(world_rank != root || memcmp(out, expected, bytes) == 0);
    MPI_Reduce_scatter_block(in, memset(out, 0, bytes), share, MPI_DOUBLE, MPI_SUM, comm);
    CHECK(memcmp(out, expected + world_rank * share, (size_t)share * sizeof(double)) == 0);
  }
  MPI_Comm_free(&comm);
  free(in);
  free(out);
  free(expected);
}

/* Its elements are 12 bytes when packed, which divides no buffer of the library's. */
static void test_maxloc(int count) {
  struct pair {
    double value;
    int rank;
  }* pairs = calloc((size_t)count, sizeof *pairs);
  for (int i = 0; i < count; ++i)
    pairs[i] = (struct pair){(world_rank + i) % world_size, world_rank};
  MPI_Allreduce(MPI_IN_PLACE, pairs, count, MPI_DOUBLE_INT, MPI_MAXLOC, MPI_COMM_WORLD);
  for (int i = 0; i < count; ++i) {
    CHECK(pairs[i].value == world_size - 1);
    CHECK_EQ((pairs[i].rank + i) % world_size, world_size - 1);
  }
  free(pairs);
}

/* With nothing to hold them back, the other ranks run far ahead of the root. */
static void test_unsynchronised(void) {
  if (world_rank == 0) usleep(20000);
  for (int i = 0; i < 5000; ++i) {
    int sum = -1;
    MPI_Reduce(&i, &sum, 1, MPI_INT, MPI_SUM, 0, MPI_COMM_WORLD);
    CHECK_EQ(sum, world_rank == 0 ? i * world_size : -1);
  }
}

/* While the application is away, the progress thread must leave its function alone. */
static void test_away(MPI_Datatype type, MPI_Op op) {
  struct map mine = operand(world_rank, 0);
  MPI_Request request;
  if (world_rank != 0) usleep(10000);
  MPI_Iallreduce(MPI_IN_PLACE, &mine, 1, type, op, MPI_COMM_WORLD, &request);
  usleep(50000);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  c.op = op;
  check_result(&mine, 0, 1, world_size);
}

int main(void) {
  static const int counts[] = {0, 1, 10, 11, 700, 4099, 20011};
  main_thread = pthread_self();
  test_begin();
  CHECK(world_size <= 64);
  MPI_Datatype map_type;
  MPI_Type_vector(2, 1, 2, MPI_UNSIGNED, &map_type);
  MPI_Type_commit(&map_type);
  MPI_Op composition;
  MPI_Op_create(compose, 0, &composition);

  for (int variant = 0; variant < 6; ++variant) {
    for (int i = 0; i < (int)(sizeof counts / sizeof *counts); ++i) {
      c.op = variant < 2 ? composition : MPI_SUM;
      c.type = variant < 2 ? map_type : MPI_UNSIGNED;
      c.count = counts[i];
      c.root = (variant * 5 + i) % world_size;
      c.in_place = variant & 1;
      c.nonblocking = (variant / 2 + i) & 1;
      c.comm = MPI_COMM_WORLD;
      /* A new communicator uses messages, and a well-used one shared memory. */
      if (variant < 4) MPI_Comm_dup(MPI_COMM_WORLD, &c.comm);
      for (int form = 0; form < forms; ++form) test_form((enum form)form);
      if (variant < 4) MPI_Comm_free(&c.comm);
    }
  }
  test_maxloc(500);
  test_maxloc(12345);
  test_away(map_type, composition);
  if (on_onward()) {
    test_unsynchronised();
    test_same_bits(100);
    test_same_bits(20011);
  }
  MPI_Op_free(&composition);
  MPI_Type_free(&map_type);
  return test_end();
}
