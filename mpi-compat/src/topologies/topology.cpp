// What all topologies share.

#include "topologies/topology.hpp"

#include <numeric>

namespace onward::mpi {
namespace {

const char* topology_name(int kind) noexcept {
  if (kind == MPI_CART) return "a Cartesian topology";
  if (kind == MPI_GRAPH) return "a graph topology";
  return kind == MPI_DIST_GRAPH ? "a distributed graph topology" : "no topology";
}

int topology_kind(const comm_object& comm) noexcept {
  return comm.topology ? comm.topology->kind : MPI_UNDEFINED;
}

}  // namespace

const topology& topology_of(const comm_object& comm, int kind) {
  if (topology_kind(comm) != kind) {
    fail(MPI_ERR_TOPOLOGY, "this call needs a communicator with %s, but got one with %s",
         topology_name(kind), topology_name(topology_kind(comm)));
  }
  return *comm.topology;
}

MPI_Comm publish_topology(const comm_object& parent, int nodes, topology shape, call_site site) {
  communicator made;
  if (nodes == one_group_of(parent).size()) {
    run(duplicate(parent.native, made), site);
  } else {
    std::vector<int> ranks(nodes);
    std::iota(ranks.begin(), ranks.end(), 0);
    run(subset(parent.native, std::move(ranks), made), site);
  }
  return publish_comm(parent, std::move(made), std::make_shared<const topology>(std::move(shape)));
}

void mpi_topo_test(const comm_object& comm, int& kind) { kind = topology_kind(comm); }

}  // namespace onward::mpi
