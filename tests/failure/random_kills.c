/* Collectives of every kind in a loop, while the kernel kills up to three ranks at moments that the
 * argument seeds. Every result that comes with success is checked. If the job outlives its ranks,
 * the survivors shrink and go on until the last victim has gone. */
#define _GNU_SOURCE
#include <time.h>
#include <unistd.h>

#include "recovery.h"

enum { most_ranks = 16, longest = 20000, kinds = 9 };

static long in[most_ranks * longest];
static long out[most_ranks * longest];

static long word(long round, int from, int index) { return round * 1000003 + from * 7919L + index; }

static long sum_below(long round, int ranks, int index) {
  long sum = 0;
  for (int from = 0; from != ranks; ++from) sum += word(round, from, index);
  return sum;
}

static void kill_after(long microseconds) {
  struct sigevent death = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
  const struct itimerspec when = {.it_value = {0, 1 + microseconds * 1000}};
  timer_t timer;
  CHECK(timer_create(CLOCK_MONOTONIC, &death, &timer) == 0);
  CHECK(timer_settime(timer, 0, &when, NULL) == 0);
}

/* Makes one call, and sets how many words it must have written. */
static int call(MPI_Comm comm, long round, int count, int root, int rank, int size, int* written) {
  MPI_Comm copy;
  *written = count;
  switch (round % kinds) {
    case 0:
      if (rank == root) memcpy(out, in, count * sizeof *in);
      return MPI_Bcast(out, count, MPI_LONG, root, comm);
    case 1:
      return MPI_Allreduce(in, out, count, MPI_LONG, MPI_SUM, comm);
    case 2:
      return MPI_Scan(in, out, count, MPI_LONG, MPI_SUM, comm);
    case 3:
      return MPI_Reduce_scatter_block(in, out, count, MPI_LONG, MPI_SUM, comm);
    case 4:
      return MPI_Scatter(in, count, MPI_LONG, out, count, MPI_LONG, root, comm);
    case 5:
      *written = size * count;
      return MPI_Allgather(in, count, MPI_LONG, out, count, MPI_LONG, comm);
    case 6:
      *written = size * count;
      return MPI_Alltoall(in, count, MPI_LONG, out, count, MPI_LONG, comm);
    case 7:
      *written = rank == root ? count : 0;
      return MPI_Reduce(in, out, count, MPI_LONG, MPI_SUM, root, comm);
    default: {
      int outcome = MPI_Comm_dup(comm, &copy);
      if (outcome != MPI_SUCCESS) return outcome;
      outcome = MPI_Allreduce(in, out, count, MPI_LONG, MPI_SUM, copy);
      MPI_Comm_free(&copy);
      return outcome;
    }
  }
}

static long expected(long round, int count, int root, int rank, int size, int i) {
  switch (round % kinds) {
    case 0:
      return word(round, root, i);
    case 2:
      return sum_below(round, rank + 1, i);
    case 3:
      return sum_below(round, size, rank * count + i);
    case 4:
      return word(round, root, rank * count + i);
    case 5:
      return word(round, i / count, i % count);
    case 6:
      return word(round, i / count, rank * count + i % count);
    default:
      return sum_below(round, size, i);
  }
}

static int checked_call(MPI_Comm comm, long round) {
  static const int counts[] = {1, 1, 100, 1, longest, 1, 100};
  const int count = counts[round % 7];
  int rank = 0;
  int size = 0;
  int written = 0;
  MPI_Comm_rank(comm, &rank);
  MPI_Comm_size(comm, &size);
  const int root = (int)(round % size);
  for (int i = 0; i != size * count; ++i) in[i] = word(round, rank, i);
  if (call(comm, round, count, root, rank, size, &written) != MPI_SUCCESS) return 0;
  for (int i = 0; i != written; ++i) {
    if (out[i] == expected(round, count, root, rank, size, i)) continue;
    dprintf(STDERR_FILENO, "rank %d: wrong result in round %ld\n", world_rank, round);
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  return 1;
}

int main(int argc, char** argv) {
  test_begin();
  test_return_errors();
  CHECK(argc == 2 && world_size <= most_ranks && world_size > 3);
  unsigned seed = strtoul(argv[1], NULL, 10) * 2654435761U;
  const int recovers = getenv("ONWARD_RECOVERY") != NULL;
  /* As in a program that writes a checkpoint, so that it sees what follows a death. */
  signal(SIGTERM, SIG_IGN);

  MPI_Comm comm;
  MPI_Comm_dup(MPI_COMM_WORLD, &comm);
  MPI_Barrier(comm);
  const int victims = recovers ? 1 + rand_r(&seed) % 3 : 1;
  const int first_victim = rand_r(&seed) % world_size;
  for (int i = 0, moment = rand_r(&seed) % 60000; i != victims; ++i) {
    if (world_rank == (first_victim + i) % world_size) kill_after(moment);
    moment += rand_r(&seed) % 3000;
  }

  enum { between_agreements = 20 };
  for (long round = 0;; round += between_agreements) {
    int well = 1;
    for (int i = 0; well && i != between_agreements; ++i) well = checked_call(comm, round + i);
    if (!well && !recovers) _exit(3);
    if (!recovers) continue;
    if (!well) MPIX_Comm_revoke(comm);
    int size = 0;
    MPI_Comm_size(comm, &size);
    if (MPIX_Comm_agree(comm, &well) != MPI_SUCCESS || !well) {
      MPI_Comm survivors = shrunk(comm);
      MPI_Comm_free(&comm);
      comm = survivors;
    } else if (size == world_size - victims) {
      MPI_Comm_free(&comm);
      return survive();
    }
  }
}
