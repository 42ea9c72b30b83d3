// What applications do, in plain MPI: the cases that have no twin on the native interface.

#ifndef ONWARD_BENCH_PATTERNS_H
#define ONWARD_BENCH_PATTERNS_H

#include <mpi.h>

#include "driver.h"

kernel barrier;
kernel allreduce;
kernel alltoall;

cookbook find_exchange;
cookbook find_collective;
cookbook find_access;

static inline void wait_all(int count, MPI_Request* requests) {
  // GCC takes MPICH's MPI_STATUSES_IGNORE for an array of no elements, and warns.
  MPI_Status* volatile ignore = MPI_STATUSES_IGNORE;
  MPI_Waitall(count, requests, ignore);
}

#endif
