#include "core/entry.hpp"
#include "core/status.hpp"

namespace onward::mpi {

void mpi_test_cancelled(const MPI_Status* status, int& flag) {
  flag = abi::cancelled(real_status(status));
}

void mpi_status_set_cancelled(MPI_Status* status, int flag) {
  abi::store(real_status(status), abi::byte_count(real_status(status)), flag != 0);
}

void mpi_status_get_source(const MPI_Status* status, int& source) {
  source = real_status(status).MPI_SOURCE;
}
void mpi_status_set_source(MPI_Status* status, int source) {
  real_status(status).MPI_SOURCE = source;
}

void mpi_status_get_tag(const MPI_Status* status, int& tag) { tag = real_status(status).MPI_TAG; }
void mpi_status_set_tag(MPI_Status* status, int tag) { real_status(status).MPI_TAG = tag; }

void mpi_status_get_error(const MPI_Status* status, int& error) {
  error = real_status(status).MPI_ERROR;
}
void mpi_status_set_error(MPI_Status* status, int error) { real_status(status).MPI_ERROR = error; }

}  // namespace onward::mpi
