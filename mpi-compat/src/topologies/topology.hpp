#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include <onward/collectives.hpp>

#include "core/comm.hpp"
#include "core/entry.hpp"

namespace onward::mpi {

/// Ranks are never reordered: each keeps the rank that it has in the parent communicator.
struct topology {
  struct dimension {
    int size;
    bool periodic;
  };

  int kind = MPI_UNDEFINED;
  /// This rank's neighbours, in the order of their blocks. A grid's may be MPI_PROC_NULL.
  std::vector<int> sources;
  std::vector<int> destinations;

  // MPI_CART
  std::vector<dimension> grid;

  // MPI_GRAPH: the neighbours of node i end at edges[index[i]].
  std::vector<int> index;
  std::vector<int> edges;

  // MPI_DIST_GRAPH
  bool weighted = false;
  std::vector<int> source_weights;
  std::vector<int> destination_weights;
};

/// Fails unless the communicator has a topology of this kind.
const topology& topology_of(const comm_object& comm, int kind);

/// Collective: a communicator of the first `nodes` ranks, and MPI_COMM_NULL on the others.
MPI_Comm publish_topology(const comm_object& parent, int nodes, topology shape, call_site site);

/// Gives the caller as many of `values` as fit.
inline void copy_out(std::span<const int> values, int* to, int capacity, const char* name) {
  const std::span room =
      array_argument(to, std::min(capacity, static_cast<int>(values.size())), name);
  std::copy_n(values.begin(), room.size(), room.begin());
}

inline int checked_node(int rank, int nodes) {
  if (rank < 0 || rank >= nodes) {
    fail(MPI_ERR_RANK, "rank %d is not in the topology, whose ranks are 0 to %d", rank, nodes - 1);
  }
  return rank;
}

}  // namespace onward::mpi
