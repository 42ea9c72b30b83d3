/* Each program here makes the mistakes of one kind if its argument is "wrong", and otherwise does
 * the nearest right thing. A comment such as <a> marks each line that the report of mistake `a`
 * must blame. The cases run twice, since no mistake may be reported again. */
#pragma once

#include "check.h"

#ifndef THREAD_LEVEL
#define THREAD_LEVEL MPI_THREAD_SINGLE
#endif

#define WORLD MPI_COMM_WORLD
#define IGNORE MPI_STATUS_IGNORE

static int wrong;
/* The next rank and the one before, in a ring of three. */
static int next, previous;

static void run_cases(void);

int main(int argc, char** argv) {
  int provided;
  MPI_Init_thread(&argc, &argv, THREAD_LEVEL, &provided);
  MPI_Comm_rank(WORLD, &world_rank);
  MPI_Comm_size(WORLD, &world_size);
  CHECK(argc > 1 && world_size == 3);
  wrong = strcmp(argv[1], "wrong") == 0;
  next = (world_rank + 1) % 3;
  previous = (world_rank + 2) % 3;
  for (int round = 0; round < 2; ++round) {
    run_cases();
    MPI_Barrier(WORLD);
  }
  MPI_Finalize();
  /* It stays in the stream's buffer until the exit, whose status the checker changes. */
  printf("finished\n");
  return 0;
}
