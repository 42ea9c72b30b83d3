// The cases in plain MPI. The same sources are built for Onward and for every library that it is
// compared with. Errors are left to MPI's default handler, which ends the job.

#include <stdlib.h>

#include "patterns.h"

static void signal_to(int rank, int tag) { MPI_Send(NULL, 0, MPI_BYTE, rank, tag, MPI_COMM_WORLD); }

static void signal_from(int rank, int tag) {
  MPI_Recv(NULL, 0, MPI_BYTE, rank, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

static void ping_pong(struct trial* t, long repeats) {
  const int peer = 1 - t->rank;
  for (long i = 0; i < 2 * repeats; ++i) {
    ++t->serial;
    if (i % 2 == t->rank) {
      stamp(t->out, t->size, t->serial);
      MPI_Send(t->out, (int)t->size, MPI_BYTE, peer, 0, MPI_COMM_WORLD);
    } else {
      MPI_Recv(t->in, (int)t->size, MPI_BYTE, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      check(t->in, t->size, t->serial);
    }
  }
}

static void stream(struct trial* t, long repeats) {
  const size_t step = whole_lines(t->size);
  MPI_Request requests[stream_window];
  while (repeats-- > 0) {
    ++t->serial;
    if (t->rank == 0) {
      for (int i = 0; i < stream_window; ++i) {
        stamp(t->out + i * step, t->size, t->serial + i);
        MPI_Isend(t->out + i * step, (int)t->size, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &requests[i]);
      }
      wait_all(stream_window, requests);
      signal_from(1, 0);
    } else {
      for (int i = 0; i < stream_window; ++i) {
        MPI_Irecv(t->in + i * step, (int)t->size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &requests[i]);
      }
      wait_all(stream_window, requests);
      for (int i = 0; i < stream_window; ++i) check(t->in + i * step, t->size, t->serial + i);
      signal_to(0, 0);
    }
  }
}

/// Receives wait with distinct tags, and their messages come in the opposite order.
static void match(struct trial* t, long repeats) {
  const int count = (int)t->size;
  MPI_Request* requests = allocate(t->size * sizeof(MPI_Request));
  while (repeats-- > 0) {
    ++t->serial;
    if (t->rank == 0) {
      signal_from(1, 0);
      for (int tag = count - 1; tag >= 0; --tag) {
        stamp(t->out, item_bytes, t->serial + tag);
        MPI_Send(t->out, item_bytes, MPI_BYTE, 1, tag, MPI_COMM_WORLD);
      }
    } else {
      for (int tag = 0; tag < count; ++tag) {
        MPI_Irecv(t->in + tag * item_bytes, item_bytes, MPI_BYTE, 0, tag, MPI_COMM_WORLD,
                  &requests[tag]);
      }
      signal_to(0, 0);
      wait_all(count, requests);
      for (int i = 0; i < count; ++i) check(t->in + i * item_bytes, item_bytes, t->serial + i);
    }
  }
  free(requests);
}

/// Sends are outstanding with distinct tags, and are received in the opposite order.
static void reverse(struct trial* t, long repeats) {
  const int count = (int)t->size;
  MPI_Request* requests = allocate(t->size * sizeof(MPI_Request));
  while (repeats-- > 0) {
    ++t->serial;
    if (t->rank == 0) {
      for (int tag = 0; tag < count; ++tag) {
        unsigned char* item = t->out + tag * item_bytes;
        stamp(item, item_bytes, t->serial + tag);
        MPI_Isend(item, item_bytes, MPI_BYTE, 1, tag, MPI_COMM_WORLD, &requests[tag]);
      }
      wait_all(count, requests);
      signal_from(1, 0);
    } else {
      for (int tag = count - 1; tag >= 0; --tag) {
        MPI_Recv(t->in, item_bytes, MPI_BYTE, 0, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        check(t->in, item_bytes, t->serial + tag);
      }
      signal_to(0, 0);
    }
  }
  free(requests);
}

static void communicators(struct trial* t, long repeats) {
  MPI_Comm* made = allocate(t->size * sizeof(MPI_Comm));
  while (repeats-- > 0) {
    for (size_t i = 0; i < t->size; ++i) MPI_Comm_dup(MPI_COMM_WORLD, &made[i]);
    for (size_t i = 0; i < t->size; ++i) MPI_Comm_free(&made[i]);
  }
  free(made);
}

void barrier(struct trial* t, long repeats) {
  (void)t;
  while (repeats-- > 0) MPI_Barrier(MPI_COMM_WORLD);
}

/// The root moves on each time, or it would run ahead and hide the latency.
static void broadcast(struct trial* t, long repeats) {
  while (repeats-- > 0) {
    const int root = (int)(++t->serial % t->ranks);
    if (t->rank == root) stamp(t->in, t->size, t->serial);
    MPI_Bcast(t->in, (int)t->size, MPI_BYTE, root, MPI_COMM_WORLD);
    if (t->rank != root) check(t->in, t->size, t->serial);
  }
}

void allreduce(struct trial* t, long repeats) {
  const int count = (int)(t->size / sizeof(double));
  while (repeats-- > 0) {
    ++t->serial;
    stamp_terms(t);
    MPI_Allreduce(t->out, t->in, count, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    check_sums(t);
  }
}

static void allgather(struct trial* t, long repeats) {
  while (repeats-- > 0) {
    ++t->serial;
    stamp_blocks(t, 1);
    MPI_Allgather(t->out, (int)t->size, MPI_BYTE, t->in, (int)t->size, MPI_BYTE, MPI_COMM_WORLD);
    check_blocks(t, 0);
  }
}

void alltoall(struct trial* t, long repeats) {
  while (repeats-- > 0) {
    ++t->serial;
    stamp_blocks(t, t->ranks);
    MPI_Alltoall(t->out, (int)t->size, MPI_BYTE, t->in, (int)t->size, MPI_BYTE, MPI_COMM_WORLD);
    check_blocks(t, t->rank);
  }
}

static void overlap(struct trial* t, int absent) {
  MPI_Request request;
  if (t->rank == 0) {
    MPI_Isend(t->out, (int)t->size, MPI_BYTE, 1, 0, MPI_COMM_WORLD, &request);
  } else {
    MPI_Irecv(t->in, (int)t->size, MPI_BYTE, 0, 0, MPI_COMM_WORLD, &request);
  }
  if (t->rank == absent) stay_away();
  MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static void greatest(double* values, int count) {
  MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
}

static int find_pattern(const char* name, size_t size, int ranks, struct recipe* found) {
  return find_exchange(name, size, ranks, found) || find_collective(name, size, ranks, found) ||
         find_access(name, size, ranks, found);
}

int main(int argc, char** argv) {
  static char version[MPI_MAX_LIBRARY_VERSION_STRING];
  struct interface api = {.library = version,
                          .greatest = greatest,
                          .ping_pong = ping_pong,
                          .stream = stream,
                          .match = match,
                          .reverse = reverse,
                          .communicators = communicators,
                          .barrier = barrier,
                          .broadcast = broadcast,
                          .allreduce = allreduce,
                          .allgather = allgather,
                          .alltoall = alltoall,
                          .overlap = overlap,
                          .more = find_pattern};
  int length = 0;
  MPI_Init(&argc, &argv);
  MPI_Get_library_version(version, &length);
  MPI_Comm_rank(MPI_COMM_WORLD, &api.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &api.ranks);
  drive(&api, argc, argv);
  MPI_Finalize();
  return 0;
}
