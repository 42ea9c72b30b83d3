/* Stops one rank until all the others have come to the same place. */
#pragma once

#include <signal.h>
#include <unistd.h>

#include "check.h"

static inline int is_stopped(int pid) {
  char path[64];
  char state = 0;
  snprintf(path, sizeof path, "/proc/%d/stat", pid);
  FILE* file = fopen(path, "r");
  CHECK(file != NULL && fscanf(file, "%*d (%*[^)]) %c", &state) == 1);
  fclose(file);
  return state == 'T';
}

static inline void freeze_or_thaw(int frozen, const int* pids) {
  const int warden = (frozen + 1) % world_size;
  if (world_rank == frozen) {
    raise(SIGSTOP);
  } else if (world_rank != warden) {
    MPI_Send(NULL, 0, MPI_INT, warden, 0, MPI_COMM_WORLD);
  } else {
    for (int r = 0; r < world_size; ++r) {
      if (r != frozen && r != warden) {
        MPI_Recv(NULL, 0, MPI_INT, r, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      }
    }
    while (!is_stopped(pids[frozen])) usleep(100);
    CHECK_EQ(kill(pids[frozen], SIGCONT), 0);
  }
}
