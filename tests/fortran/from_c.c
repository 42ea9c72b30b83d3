// The C half of the Fortran tests: it reads what Fortran made, and makes what Fortran reads.
#include <mpi.h>
#include <stdint.h>

int handles_agree_(const MPI_Fint* comm, const MPI_Fint* null, const MPI_Fint* type,
                   const MPI_Fint* op, const MPI_Fint* handler, const MPI_Fint* request) {
  return MPI_Comm_f2c(*comm) == MPI_COMM_WORLD && MPI_Comm_c2f(MPI_COMM_NULL) == *null &&
         MPI_Type_f2c(*type) == MPI_DOUBLE_PRECISION && MPI_Op_c2f(MPI_MAXLOC) == *op &&
         MPI_Errhandler_c2f(MPI_ERRORS_RETURN) == *handler &&
         MPI_Request_c2f(MPI_REQUEST_NULL) == *request;
}

int is_status_ignore_(const MPI_Fint* status) { return status == MPI_F_STATUS_IGNORE; }

int tag_in_c_(const MPI_Fint* numbers) {
  MPI_Status status;
  MPI_Status_f2c(numbers, &status);
  return status.MPI_TAG;
}

MPI_Aint attribute_in_c_(const MPI_Fint* comm, const int* key) {
  MPI_Aint* value = 0;
  int found = 0;
  MPI_Comm_get_attr(MPI_Comm_f2c(*comm), *key, &value, &found);
  return found ? *value : -1;
}

void set_attribute_in_c_(const MPI_Fint* comm, const int* key, const MPI_Aint* address) {
  MPI_Comm_set_attr(MPI_Comm_f2c(*comm), *key, (void*)(intptr_t)*address);
}
