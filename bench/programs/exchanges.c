// Messages between two ranks, as solvers on grids send them.

#include <stdlib.h>

#include "patterns.h"

enum { faces = 6, cold_bytes = 128 << 20 };

static void swap(const struct trial* t, const void* out, void* in, int count, MPI_Datatype type) {
  const int peer = 1 - t->rank;
  MPI_Sendrecv(out, count, type, peer, 0, in, count, type, peer, 0, MPI_COMM_WORLD,
               MPI_STATUS_IGNORE);
}

static void exchange(struct trial* t, long repeats) {
  while (repeats-- > 0) {
    stamp(t->out, t->size, ++t->serial);
    swap(t, t->out, t->in, (int)t->size, MPI_BYTE);
    check(t->in, t->size, t->serial);
  }
}

static size_t cold_buffers(size_t size) { return cold_bytes / whole_lines(size + 1) + 1; }

static void stamp_first_lap(struct trial* t) {
  for (size_t i = 0; i < cold_buffers(t->size); ++i) {
    stamp(t->out + i * whole_lines(t->size), t->size, 1);
  }
}

/// A buffer is stamped for its next lap, by which time it has left the caches.
static void cold_exchange(struct trial* t, long repeats) {
  const size_t buffers = cold_buffers(t->size);
  for (; repeats-- > 0; ++t->serial) {
    const size_t at = t->serial % buffers * whole_lines(t->size);
    const unsigned lap = (unsigned)(t->serial / buffers) + 1;
    swap(t, t->out + at, t->in + at, (int)t->size, MPI_BYTE);
    check(t->in + at, t->size, lap);
    stamp(t->out + at, t->size, lap + 1);
  }
}

static void halo(struct trial* t, long repeats) {
  const size_t step = whole_lines(t->size);
  const int peer = 1 - t->rank;
  MPI_Request requests[2 * faces];
  while (repeats-- > 0) {
    ++t->serial;
    for (int i = 0; i < faces; ++i) {
      MPI_Irecv(t->in + i * step, (int)t->size, MPI_BYTE, peer, i, MPI_COMM_WORLD, &requests[i]);
    }
    for (int i = 0; i < faces; ++i) {
      stamp(t->out + i * step, t->size, t->serial + i);
      MPI_Isend(t->out + i * step, (int)t->size, MPI_BYTE, peer, i, MPI_COMM_WORLD,
                &requests[faces + i]);
    }
    wait_all(2 * faces, requests);
    for (int i = 0; i < faces; ++i) check(t->in + i * step, t->size, t->serial + i);
  }
}

static MPI_Request* posted;

static void post(struct trial* t, int tag) {
  unsigned char* item = t->in + (size_t)tag * item_bytes;
  stamp(item, item_bytes, tag + 1);
  MPI_Irecv(item, item_bytes, MPI_BYTE, 1 - t->rank, tag, MPI_COMM_WORLD, &posted[tag]);
}

static void post_all(struct trial* t) {
  posted = allocate(t->size * sizeof(MPI_Request));
  for (int tag = 0; t->rank < 2 && tag < (int)t->size; ++tag) post(t, tag);
}

static void cancel_all(struct trial* t) {
  for (size_t tag = 0; t->rank < 2 && tag < t->size; ++tag) {
    MPI_Cancel(&posted[tag]);
    MPI_Wait(&posted[tag], MPI_STATUS_IGNORE);
  }
  free(posted);
}

static void wait_any(struct trial* t, long repeats) {
  while (repeats-- > 0) {
    const int tag = (int)(++t->serial * 2654435761U % t->size);
    stamp(t->out, item_bytes, tag);
    MPI_Send(t->out, item_bytes, MPI_BYTE, 1 - t->rank, tag, MPI_COMM_WORLD);
    int index = 0;
    MPI_Waitany((int)t->size, posted, &index, MPI_STATUS_IGNORE);
    check(t->in + (size_t)index * item_bytes, item_bytes, index);
    post(t, index);
  }
}

/// Runs of `width` doubles, `stride` doubles apart.
struct grid_face {
  size_t width;
  size_t stride;
};
static const struct grid_face column = {1, 10};
static const struct grid_face rows = {24, 66};

static size_t runs_in(struct grid_face face, size_t size) {
  return size / (face.width * sizeof(double));
}

static size_t span_of(struct grid_face face, size_t size) {
  return runs_in(face, size) * face.stride * sizeof(double);
}

/// Inlined, so that the loops by hand know their constants, as a program's own would.
static inline __attribute__((always_inline)) void exchange_face(struct trial* t, long repeats,
                                                                struct grid_face face,
                                                                int by_hand) {
  const size_t runs = runs_in(face, t->size);
  const size_t count = runs * face.width;
  double* out = (double*)t->out;
  double* in = (double*)t->in;
  double* packed_out = out + runs * face.stride;
  double* packed_in = in + runs * face.stride;
  MPI_Datatype type;
  MPI_Type_vector((int)runs, (int)face.width, (int)face.stride, MPI_DOUBLE, &type);
  MPI_Type_commit(&type);
  while (repeats-- > 0) {
    const double first = ++t->serial;
    for (size_t r = 0; r < runs; ++r) out[r * face.stride] = first + (double)r;
    if (by_hand) {
      for (size_t r = 0; r < runs; ++r) {
        for (size_t i = 0; i < face.width; ++i) {
          packed_out[r * face.width + i] = out[r * face.stride + i];
        }
      }
      swap(t, packed_out, packed_in, (int)count, MPI_DOUBLE);
      for (size_t r = 0; r < runs; ++r) {
        for (size_t i = 0; i < face.width; ++i) {
          in[r * face.stride + i] = packed_in[r * face.width + i];
        }
      }
    } else {
      swap(t, out, in, 1, type);
    }
    int wrong = 0;
    for (size_t r = 0; r < runs; ++r) wrong |= in[r * face.stride] != first + (double)r;
    if (wrong) wrong_data();
  }
  MPI_Type_free(&type);
}

static void column_by_type(struct trial* t, long repeats) { exchange_face(t, repeats, column, 0); }
static void column_by_hand(struct trial* t, long repeats) { exchange_face(t, repeats, column, 1); }
static void rows_by_type(struct trial* t, long repeats) { exchange_face(t, repeats, rows, 0); }
static void rows_by_hand(struct trial* t, long repeats) { exchange_face(t, repeats, rows, 1); }

int find_exchange(const char* name, size_t size, int ranks, struct recipe* found) {
  (void)ranks;
  const size_t cold = cold_buffers(size) * whole_lines(size);
  const size_t column_bytes = span_of(column, size) + size;
  const size_t row_bytes = span_of(rows, size) + size;
  const struct recipe recipes[] = {
      {"exchange", mean_time, exchange, pair, size, 1, NULL, NULL},
      {"cold-exchange", mean_time, cold_exchange, pair, cold, 1, stamp_first_lap, NULL},
      {"halo", mean_time, halo, pair, faces * whole_lines(size), 1, NULL, NULL},
      {"wait-any", mean_time, wait_any, pair, size * item_bytes, 1, post_all, cancel_all},
      {"column", mean_time, column_by_type, pair, column_bytes, 1, NULL, NULL},
      {"column-by-hand", mean_time, column_by_hand, pair, column_bytes, 1, NULL, NULL},
      {"rows", mean_time, rows_by_type, pair, row_bytes, 1, NULL, NULL},
      {"rows-by-hand", mean_time, rows_by_hand, pair, row_bytes, 1, NULL, NULL},
  };
  return pick(recipes, sizeof recipes / sizeof *recipes, name, found);
}
