#include "fortran/arguments.hpp"

#include "topologies/topology.hpp"

namespace onward::mpi::fortran {
namespace {

const comm_object* find_comm(int number) noexcept {
  return find_object<comm_object>(abi::from_integer<MPI_Comm>(number));
}

int degree_of(int comm, std::vector<int> topology::*neighbours) noexcept {
  const comm_object* found = find_comm(comm);
  if (found == nullptr || !found->topology) return 0;
  return static_cast<int>((*found->topology.*neighbours).size());
}

}  // namespace

int peers_of(int comm) noexcept {
  const comm_object* found = find_comm(comm);
  return found != nullptr ? found->native.peer_count() : 0;
}

int indegree_of(int comm) noexcept { return degree_of(comm, &topology::sources); }
int outdegree_of(int comm) noexcept { return degree_of(comm, &topology::destinations); }

bool is_root(int comm, int root) noexcept {
  const comm_object* found = find_comm(comm);
  return found != nullptr && found->native.rank() == root;
}

std::vector<MPI_Aint> widened(const int* values, int count) {
  return {values, values + std::max(count, 0)};
}

void status_argument::copy_in(int count) {
  if (count <= 0) return;
  copied_ = count;
  if (count > 1) several_.resize(count);
  statuses_ = count > 1 ? several_.data() : &single_;
  std::memcpy(statuses_, given_, copied_ * sizeof(MPI_Status));
}

void status_argument::copy_out() noexcept {
  std::memcpy(given_, statuses_, copied_ * sizeof(MPI_Status));
}

}  // namespace onward::mpi::fortran
