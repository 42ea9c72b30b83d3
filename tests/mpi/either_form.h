/* Calls a collective on c.comm, in the form that c.nonblocking chooses. `c` is the test's own. */
#pragma once

#include <mpi.h>

#define CALL(name, nonblocking_name, ...)              \
  do {                                                 \
    MPI_Request request;                               \
    if (c.nonblocking) {                               \
      nonblocking_name(__VA_ARGS__, c.comm, &request); \
      MPI_Wait(&request, MPI_STATUS_IGNORE);           \
    } else {                                           \
      name(__VA_ARGS__, c.comm);                       \
    }                                                  \
  } while (0)
