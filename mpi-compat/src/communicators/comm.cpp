#include "core/comm.hpp"

#include "core/entry.hpp"

namespace onward::mpi {

ONWARD_MPI(Comm_rank, MPI_Comm comm, int* rank) {
  return guarded(on_comm(comm), [&] { required(rank, "rank") = comm_of(comm).native.rank(); });
}

}  // namespace onward::mpi
