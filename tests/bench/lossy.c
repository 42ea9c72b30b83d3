// Turns MPI into a library that leaves the last cache line of every payload behind.

#include <mpi.h>

static int shortened(int count, MPI_Datatype type) {
  const int line = type == MPI_DOUBLE ? 8 : 64;
  return count > line ? count - line : 0;
}

int MPI_Send(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm) {
  // The overlap cases shake hands with one byte, which must get through for them to begin.
  return PMPI_Send(data, count == 1 ? 1 : shortened(count, type), type, to, tag, comm);
}

int MPI_Isend(const void* data, int count, MPI_Datatype type, int to, int tag, MPI_Comm comm,
              MPI_Request* request) {
  return PMPI_Isend(data, shortened(count, type), type, to, tag, comm, request);
}

int MPI_Bcast(void* data, int count, MPI_Datatype type, int root, MPI_Comm comm) {
  return PMPI_Bcast(data, shortened(count, type), type, root, comm);
}

int MPI_Allreduce(const void* in, void* out, int count, MPI_Datatype type, MPI_Op op,
                  MPI_Comm comm) {
  // The driver keeps the ranks in step with maxima.
  return PMPI_Allreduce(in, out, op == MPI_MAX ? count : shortened(count, type), type, op, comm);
}

int MPI_Allgather(const void* in, int in_count, MPI_Datatype in_type, void* out, int out_count,
                  MPI_Datatype out_type, MPI_Comm comm) {
  return PMPI_Allgather(in, shortened(in_count, in_type), in_type, out,
                        shortened(out_count, out_type), out_type, comm);
}

int MPI_Alltoall(const void* in, int in_count, MPI_Datatype in_type, void* out, int out_count,
                 MPI_Datatype out_type, MPI_Comm comm) {
  return PMPI_Alltoall(in, shortened(in_count, in_type), in_type, out,
                       shortened(out_count, out_type), out_type, comm);
}
