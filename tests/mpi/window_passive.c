/* A passive target serves its origins while it makes no MPI call at all. */
#include <stdatomic.h>
#include <unistd.h>

#include "check.h"

enum { count = 500000 };

static struct {
  atomic_int finished;
  int cells[count];
} memory;
static int data[count];

int main(void) {
  test_begin();
  MPI_Win win;
  MPI_Win_create(&memory, sizeof memory, sizeof(int), MPI_INFO_NULL, MPI_COMM_WORLD, &win);
  if (world_rank == 0) {
    while (atomic_load(&memory.finished) != world_size - 1) usleep(1000);
    for (int i = 0; i < count; ++i) CHECK_EQ(memory.cells[i], i * (world_size - 1));
  } else {
    const int one = 1;
    for (int i = 0; i < count; ++i) data[i] = i;
    MPI_Win_lock(MPI_LOCK_EXCLUSIVE, 0, 0, win);
    MPI_Accumulate(data, count, MPI_INT, 0, 1, count, MPI_INT, MPI_SUM, win);
    MPI_Win_flush(0, win);
    MPI_Accumulate(&one, 1, MPI_INT, 0, 0, 1, MPI_INT, MPI_SUM, win);
    MPI_Win_unlock(0, win);
  }
  MPI_Win_free(&win);
  return test_end();
}
