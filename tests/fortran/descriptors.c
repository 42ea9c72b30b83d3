// Calls mpi_f08 with a section as another compiler describes it: every other one of six integers.
#include <mpi.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

void mpi_isend_f08ts_(const void*, int*, int*, int*, int*, int*, int*, int*);

int main(int argc, char** argv) {
  int numbers[] = {1, 2, 3, 4, 5, 6};
  const struct {
    void* first;
    size_t element_size;
    int32_t version;
    uint8_t rank, type, attribute, extra;
    ptrdiff_t lower, extent, step;
  } flang = {numbers, 4, 20240719, 1, 9, 0, 0, 1, 3, 8};
  const struct {
    void* first;
    ptrdiff_t element_size, offset, flags, rank, reserved, extent, step, lower;
  } intel = {numbers, 4, 0, 1, 1, 0, 3, 8, 1};

  MPI_Init(&argc, &argv);
  int count = 3, zero = 0, request = 0, got[3];
  int type = MPI_Type_c2f(MPI_INT), comm = MPI_Comm_c2f(MPI_COMM_SELF);
  const void* descriptor = strcmp(argv[1], "flang") == 0 ? (const void*)&flang : &intel;
  mpi_isend_f08ts_(descriptor, &count, &type, &zero, &zero, &comm, &request, NULL);
  MPI_Recv(got, 3, MPI_INT, 0, 0, MPI_COMM_SELF, MPI_STATUS_IGNORE);
  MPI_Request sent = MPI_Request_f2c(request);
  MPI_Wait(&sent, MPI_STATUS_IGNORE);
  MPI_Finalize();
  return got[0] == 1 && got[1] == 3 && got[2] == 5 ? 0 : 1;
}
