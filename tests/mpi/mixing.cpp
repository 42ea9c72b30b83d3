// MPI calls and the native API in one program, on one communicator.

#include <onward/collectives.hpp>
#include <onward/mpi.hpp>

#include "check.h"

namespace {

bool refused(MPI_Comm comm) {
  try {
    onward::mpi::native_communicator(comm);
  } catch (const onward::error& failure) {
    return failure.code() == onward::errc::invalid_argument;
  }
  return false;
}

}  // namespace

int main() {
  CHECK(refused(MPI_COMM_WORLD));
  test_begin();
  CHECK(refused(MPI_COMM_NULL));
  CHECK(onward::mpi::native_communicator(MPI_COMM_WORLD) == onward::mpi::native_job().world());

  MPI_Comm reversed = MPI_COMM_NULL;
  MPI_Comm_split(MPI_COMM_WORLD, 0, -world_rank, &reversed);
  const onward::communicator comm = onward::mpi::native_communicator(reversed);
  CHECK_EQ(comm.rank(), world_size - 1 - world_rank);

  int value = world_rank + 100;
  if (comm.rank() == 0) MPI_Send(&value, 1, MPI_INT, 1, 5, reversed);
  if (comm.rank() == 1) comm.receive(onward::mutable_buffer{&value, sizeof value}, 0, 5).wait();
  if (comm.rank() == 1) CHECK_EQ(value, world_size + 99);

  // Half of the ranks have moved this collective over.
  if (comm.rank() % 2 == 0) {
    MPI_Bcast(&value, 1, MPI_INT, 1, reversed);
  } else {
    onward::broadcast(comm, onward::mutable_buffer{&value, sizeof value}, 1).wait();
  }
  CHECK_EQ(value, world_size + 99);

  // A native collective matches the nonblocking form too.
  if (comm.rank() % 2 == 0) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibcast(&value, 1, MPI_INT, 1, reversed, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  } else {
    ++value;
    onward::broadcast(comm, onward::mutable_buffer{&value, sizeof value}, 1).wait();
  }
  CHECK_EQ(value, world_size + 100);

  MPI_Comm_free(&reversed);
  onward::barrier(comm).wait();
  test_end();
  CHECK(refused(MPI_COMM_WORLD));
}
