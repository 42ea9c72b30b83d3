// One-sided calls on a window over the program's own memory, in a passive epoch.

#include <stdint.h>

#include "patterns.h"

// The window is the buffer `in`: a line for a counter, a part to get, and a part to put to.
static MPI_Win window;
static size_t part_to_put(size_t size) { return line_bytes + whole_lines(size); }
static size_t window_bytes(size_t size) { return part_to_put(size) + size; }
enum { counter = 0, part_to_get = line_bytes, constant = 7 };

static void open_window(struct trial* t) {
  stamp(t->in + part_to_get, t->size, constant);
  MPI_Win_create(t->in, (MPI_Aint)window_bytes(t->size), 1, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_lock_all(0, window);
}

static void close_window(struct trial* t) {
  (void)t;
  MPI_Win_unlock_all(window);
  MPI_Win_free(&window);
}

static void check_last_put(struct trial* t) {
  close_window(t);
  if (t->rank < 2) check(t->in + part_to_put(t->size), t->size, t->serial);
}

static void put(struct trial* t, long repeats) {
  const int size = (int)t->size;
  while (repeats-- > 0) {
    stamp(t->out, t->size, ++t->serial);
    MPI_Put(t->out, size, MPI_BYTE, 1 - t->rank, (MPI_Aint)part_to_put(t->size), size, MPI_BYTE,
            window);
    MPI_Win_flush(1 - t->rank, window);
  }
}

static void get(struct trial* t, long repeats) {
  const int size = (int)t->size;
  while (repeats-- > 0) {
    stamp(t->out, t->size, constant + 1);
    MPI_Get(t->out, size, MPI_BYTE, 1 - t->rank, part_to_get, size, MPI_BYTE, window);
    MPI_Win_flush(1 - t->rank, window);
    check(t->out, t->size, constant);
  }
}

static void fetch_and_add(struct trial* t, long repeats) {
  const int64_t one = 1;
  while (repeats-- > 0) {
    int64_t before = -1;
    MPI_Fetch_and_op(&one, &before, MPI_INT64_T, 1 - t->rank, counter, MPI_SUM, window);
    MPI_Win_flush(1 - t->rank, window);
    if (before != t->serial++) wrong_data();
  }
}

/// Rank 1 computes for as many seconds as the parameter says, and rank 0 times one get meanwhile.
static double time_of_busy_get(const struct recipe* r, struct trial* t, long repeats) {
  double seconds = 0;
  for (long i = 0; i < repeats; ++i) {
    MPI_Barrier(MPI_COMM_WORLD);
    compute_for(t->rank == 1 ? r->parameter : r->parameter / 10);
    if (t->rank != 0) continue;
    const double start = seconds_now();
    get(t, 1);
    seconds += seconds_now() - start;
  }
  return 1e6 * seconds / (double)repeats;
}

int find_access(const char* name, size_t size, int ranks, struct recipe* found) {
  (void)ranks;
  const size_t bytes = window_bytes(size);
  const struct recipe recipes[] = {
      {"put", mean_time, put, pair, bytes, 1, open_window, check_last_put},
      {"get", mean_time, get, pair, bytes, 1, open_window, close_window},
      {"fetch-add", mean_time, fetch_and_add, pair, bytes, 1, open_window, close_window},
      {"busy-get", time_of_busy_get, NULL, everyone, bytes, 2e-3, open_window, close_window},
  };
  return pick(recipes, sizeof recipes / sizeof *recipes, name, found);
}
