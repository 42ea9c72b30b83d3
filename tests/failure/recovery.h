/* What the programs here share. */
#pragma once

#include <signal.h>

#include "check.h"

#include <mpi-ext.h>

static inline void die_if(int condition) {
  if (condition) raise(SIGKILL);
}

static inline int survive(void) {
  puts("survived");
  fflush(stdout);
  return test_end();
}

static inline MPI_Comm shrunk(MPI_Comm comm) {
  MPI_Comm survivors = MPI_COMM_NULL;
  CHECK_ERROR(MPIX_Comm_shrink(comm, &survivors), MPI_SUCCESS);
  return survivors;
}
