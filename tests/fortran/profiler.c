// Stands between a Fortran program and one of its calls.
#include <stdio.h>

void pmpi_recv_(void*, int*, int*, int*, int*, int*, int*, int*);

void mpi_recv_(void* buffer, int* count, int* type, int* source, int* tag, int* comm, int* status,
               int* ierror) {
  fputs("the profiler saw MPI_RECV\n", stderr);
  pmpi_recv_(buffer, count, type, source, tag, comm, status, ierror);
}
