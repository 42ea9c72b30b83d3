/* A million small accesses in one epoch take bounded memory, at the origin and at the target. */
#include <sys/resource.h>

#include "check.h"

enum { cells = 1000, accesses = 1000000 };

static long peak_mib(void) {
  struct rusage use;
  getrusage(RUSAGE_SELF, &use);
  return use.ru_maxrss / 1024;
}

int main(void) {
  static long memory[2 * cells];
  const long one = 1;
  MPI_Win window;
  test_begin();
  MPI_Win_create(memory, sizeof memory, sizeof one, MPI_INFO_NULL, MPI_COMM_WORLD, &window);
  MPI_Win_fence(0, window);
  const long before = peak_mib();
  for (int i = 0; world_rank == 0 && i != accesses / 2; ++i) {
    MPI_Put(&one, 1, MPI_LONG, 1, i % cells, 1, MPI_LONG, window);
    MPI_Accumulate(&one, 1, MPI_LONG, 1, cells + i % cells, 1, MPI_LONG, MPI_SUM, window);
  }
  MPI_Win_fence(0, window);
  printf("rank %d grew by %ld MiB\n", world_rank, peak_mib() - before);
  CHECK(peak_mib() - before <= 64);
  for (int i = 0; world_rank == 1 && i != cells; ++i) {
    CHECK(memory[i] == 1 && memory[cells + i] == accesses / 2 / cells);
  }
  MPI_Win_free(&window);
  return test_end();
}
