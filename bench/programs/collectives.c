// The collectives that mpi_cases.c lacks, and its own when a rank is late or the cores are busy.

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "patterns.h"

enum { busy_threads = 2 };

/// Counts, and then displacements, for equal blocks.
static int* even_blocks(const struct trial* t) {
  int* numbers = malloc(sizeof(int) * 2 * t->ranks);
  if (numbers == NULL) fail("allocating counts");
  for (int i = 0; i < t->ranks; ++i) {
    numbers[i] = (int)t->size;
    numbers[t->ranks + i] = i * (int)t->size;
  }
  return numbers;
}

static void alltoallv(struct trial* t, long repeats) {
  int* counts = even_blocks(t);
  const int* places = counts + t->ranks;
  while (repeats-- > 0) {
    ++t->serial;
    stamp_blocks(t, t->ranks);
    MPI_Alltoallv(t->out, counts, places, MPI_BYTE, t->in, counts, places, MPI_BYTE,
                  MPI_COMM_WORLD);
    check_blocks(t, t->rank);
  }
  free(counts);
}

static void allgatherv(struct trial* t, long repeats) {
  int* counts = even_blocks(t);
  while (repeats-- > 0) {
    ++t->serial;
    stamp_blocks(t, 1);
    MPI_Allgatherv(t->out, (int)t->size, MPI_BYTE, t->in, counts, counts + t->ranks, MPI_BYTE,
                   MPI_COMM_WORLD);
    check_blocks(t, 0);
  }
  free(counts);
}

/// One after the other, so that neither the root nor the others can run ahead.
static void scatterv_and_gatherv(struct trial* t, long repeats) {
  int* counts = even_blocks(t);
  const int* places = counts + t->ranks;
  const int size = (int)t->size;
  unsigned char* mine = t->in + t->size * t->ranks;
  while (repeats-- > 0) {
    ++t->serial;
    if (t->rank == 0) stamp_blocks(t, t->ranks);
    MPI_Scatterv(t->out, counts, places, MPI_BYTE, mine, size, MPI_BYTE, 0, MPI_COMM_WORLD);
    check(mine, t->size, t->serial + t->rank);
    stamp(mine, t->size, t->serial + 3 * t->rank);
    MPI_Gatherv(mine, size, MPI_BYTE, t->in, counts, places, MPI_BYTE, 0, MPI_COMM_WORLD);
    if (t->rank == 0) check_blocks(t, 0);
  }
  free(counts);
}

static void reduce_scatter(struct trial* t, long repeats) {
  while (repeats-- > 0) {
    ++t->serial;
    for (struct trial block = *t; block.out < t->out + t->size * t->ranks; block.out += t->size) {
      stamp_terms(&block);
    }
    MPI_Reduce_scatter_block(t->out, t->in, (int)(t->size / sizeof(double)), MPI_DOUBLE, MPI_SUM,
                             MPI_COMM_WORLD);
    check_sums(t);
  }
}

static void scan(struct trial* t, long repeats) {
  while (repeats-- > 0) {
    const int term = (int)(++t->serial % 1024);
    int sum = 0;
    MPI_Scan(&term, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    if (sum != term * (t->rank + 1)) wrong_data();
  }
}

static void add_doubles(void* in, void* in_out, int* count, MPI_Datatype* type) {
  (void)type;
  for (int i = 0; i < *count; ++i) ((double*)in_out)[i] += ((double*)in)[i];
}

static void sum_by(struct trial* t, MPI_Op op) {
  ++t->serial;
  stamp_terms(t);
  MPI_Allreduce(t->out, t->in, (int)(t->size / sizeof(double)), MPI_DOUBLE, op, MPI_COMM_WORLD);
  check_sums(t);
}

static void user_reduction(struct trial* t, long repeats) {
  MPI_Op op;
  MPI_Op_create(add_doubles, 1, &op);
  while (repeats-- > 0) sum_by(t, op);
  MPI_Op_free(&op);
}

static void nonblocking_allreduce(struct trial* t, long repeats) {
  while (repeats-- > 0) {
    ++t->serial;
    stamp_terms(t);
    MPI_Request request;
    MPI_Iallreduce(t->out, t->in, (int)(t->size / sizeof(double)), MPI_DOUBLE, MPI_SUM,
                   MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    check_sums(t);
  }
}

static MPI_Comm ring;

static void make_ring(struct trial* t) {
  const int before = (t->rank + t->ranks - 1) % t->ranks;
  const int after = (t->rank + 1) % t->ranks;
  const int sources[] = {before, after};
  const int targets[] = {after, before};
  const int weights[] = {1, 1};
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 2, sources, weights, 2, targets, weights,
                                 MPI_INFO_NULL, 0, &ring);
}

static void free_ring(struct trial* t) {
  (void)t;
  MPI_Comm_free(&ring);
}

static void neighbours(struct trial* t, long repeats) {
  while (repeats-- > 0) {
    ++t->serial;
    for (int i = 0; i < 2; ++i) stamp(t->out + i * t->size, t->size, t->serial);
    MPI_Neighbor_alltoall(t->out, (int)t->size, MPI_BYTE, t->in, (int)t->size, MPI_BYTE, ring);
    for (int i = 0; i < 2; ++i) check(t->in + i * t->size, t->size, t->serial);
  }
}

/// The ranks are late in turn, by as many seconds as the parameter says. So the time that a waiting
/// rank takes to notice counts too.
static double time_beyond_lateness(const struct recipe* r, struct trial* t, long repeats) {
  const double start = seconds_now();
  for (long i = 0; i < repeats * t->ranks; ++i) {
    if (i % t->ranks == t->rank) compute_for(r->parameter);
    sum_by(t, MPI_SUM);
  }
  return 1e6 * ((seconds_now() - start) / (double)(repeats * t->ranks) - r->parameter);
}

// Rank 0's own threads, so that they are in the job's scheduling group.
static pthread_t busy[busy_threads];
static atomic_int resting;

static void* keep_busy(void* unused) {
  while (!atomic_load_explicit(&resting, memory_order_relaxed)) continue;
  return unused;
}

static void start_busy(struct trial* t) {
  resting = 0;
  for (int i = 0; t->rank == 0 && i < busy_threads; ++i) {
    errno = pthread_create(&busy[i], NULL, keep_busy, NULL);
    if (errno != 0) fail("starting a busy thread");
  }
}

static void stop_busy(struct trial* t) {
  resting = 1;
  for (int i = 0; t->rank == 0 && i < busy_threads; ++i) pthread_join(busy[i], NULL);
}

int find_collective(const char* name, size_t size, int ranks, struct recipe* found) {
  const size_t blocks = size * (size_t)(ranks + 1);
  const struct recipe recipes[] = {
      {"alltoallv", mean_time, alltoallv, everyone, blocks, 1, NULL, NULL},
      {"allgatherv", mean_time, allgatherv, everyone, blocks, 1, NULL, NULL},
      {"scatterv-gatherv", mean_time, scatterv_and_gatherv, everyone, blocks, 1, NULL, NULL},
      {"reduce-scatter", mean_time, reduce_scatter, everyone, blocks, 1, NULL, NULL},
      {"scan", mean_time, scan, everyone, 0, 1, NULL, NULL},
      {"user-reduction", mean_time, user_reduction, everyone, size, 1, NULL, NULL},
      {"iallreduce", mean_time, nonblocking_allreduce, everyone, size, 1, NULL, NULL},
      {"neighbours", mean_time, neighbours, everyone, blocks, 1, make_ring, free_ring},
      {"late-rank", time_beyond_lateness, NULL, everyone, size, 3e-3, NULL, NULL},
      {"busy-barrier", mean_time, barrier, everyone, 0, 1, start_busy, stop_busy},
      {"busy-allreduce", mean_time, allreduce, everyone, size, 1, start_busy, stop_busy},
      {"busy-alltoall", mean_time, alltoall, everyone, blocks, 1, start_busy, stop_busy},
  };
  return pick(recipes, sizeof recipes / sizeof *recipes, name, found);
}
