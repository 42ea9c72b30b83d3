// Native code that is loaded after MPI_Init, as a Python extension is. Given an argument, a native
// collective meets a nonblocking one.

#include <onward/collectives.hpp>
#include <onward/mpi.hpp>

namespace {
[[gnu::constructor(101)]] void start_early() { MPI_Init(nullptr, nullptr); }
}  // namespace

int main(int argc, char** /*argv*/) {
  const onward::communicator world = onward::mpi::native_communicator(MPI_COMM_WORLD);
  if (argc > 1 && world.rank() == 0) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(MPI_COMM_WORLD, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
  } else {
    onward::blocking::barrier(world);
  }
  return MPI_Finalize();
}
