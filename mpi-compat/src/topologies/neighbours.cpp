// The collectives among neighbours.

#include "collectives/call.hpp"
#include "topologies/topology.hpp"

namespace onward::mpi {
namespace {

template <class Sent, class Received>
routine neighbour_exchange(collective_call& call, const Sent& send, const Received& receive) {
  if (!call.object().topology) {
    fail(MPI_ERR_TOPOLOGY,
         "the communicator has no topology, and so no neighbours; use one from MPI_Cart_create or "
         "MPI_Dist_graph_create");
  }
  const topology& shape = *call.object().topology;
  std::vector<outgoing_block> outgoing;
  std::vector<incoming_block> incoming;
  outgoing.reserve(shape.destinations.size());
  incoming.reserve(shape.sources.size());
  for (int i = 0; i < std::ssize(shape.destinations); ++i) {
    const int to = shape.destinations[i];
    if (to != MPI_PROC_NULL) outgoing.push_back({call.block(send, i), to});
  }
  for (int i = 0; i < std::ssize(shape.sources); ++i) {
    // What a grid neighbour sends downwards arrives from above. The order matters where a periodic
    // dimension is so short that both neighbours are one rank.
    const int block = shape.kind == MPI_CART ? i ^ 1 : i;
    const int from = shape.sources[block];
    if (from != MPI_PROC_NULL) incoming.push_back({call.block(receive, block), from});
  }
  return exchange_with_neighbours(call.comm(), std::move(outgoing), std::move(incoming));
}

}  // namespace

ONWARD_MPI(Neighbor_allgather, const void* send, int send_count, MPI_Datatype send_type,
           void* receive, int receive_count, MPI_Datatype receive_type, MPI_Comm comm) {
  return run_collective(comm, [&](collective_call& call) {
    return neighbour_exchange(call, same_block{send, send_count, send_type},
                              equal_blocks{receive, receive_count, receive_type});
  });
}

ONWARD_MPI(Ineighbor_allgather, const void* send, int send_count, MPI_Datatype send_type,
           void* receive, int receive_count, MPI_Datatype receive_type, MPI_Comm comm,
           MPI_Request* request) {
  return start_collective(comm, request, [&](collective_call& call) {
    return neighbour_exchange(call, same_block{send, send_count, send_type},
                              equal_blocks{receive, receive_count, receive_type});
  });
}

ONWARD_MPI(Neighbor_allgatherv, const void* send, int send_count, MPI_Datatype send_type,
           void* receive, const int receive_counts[], const int receive_displacements[],
           MPI_Datatype receive_type, MPI_Comm comm) {
  return run_collective(comm, [&](collective_call& call) {
    return neighbour_exchange(
        call, same_block{send, send_count, send_type},
        uneven_blocks{receive, receive_counts, receive_displacements, receive_type});
  });
}

ONWARD_MPI(Ineighbor_allgatherv, const void* send, int send_count, MPI_Datatype send_type,
           void* receive, const int receive_counts[], const int receive_displacements[],
           MPI_Datatype receive_type, MPI_Comm comm, MPI_Request* request) {
  return start_collective(comm, request, [&](collective_call& call) {
    return neighbour_exchange(
        call, same_block{send, send_count, send_type},
        uneven_blocks{receive, receive_counts, receive_displacements, receive_type});
  });
}

ONWARD_MPI(Neighbor_alltoall, const void* send, int send_count, MPI_Datatype send_type,
           void* receive, int receive_count, MPI_Datatype receive_type, MPI_Comm comm) {
  return run_collective(comm, [&](collective_call& call) {
    return neighbour_exchange(call, equal_blocks{send, send_count, send_type},
                              equal_blocks{receive, receive_count, receive_type});
  });
}

ONWARD_MPI(Ineighbor_alltoall, const void* send, int send_count, MPI_Datatype send_type,
           void* receive, int receive_count, MPI_Datatype receive_type, MPI_Comm comm,
           MPI_Request* request) {
  return start_collective(comm, request, [&](collective_call& call) {
    return neighbour_exchange(call, equal_blocks{send, send_count, send_type},
                              equal_blocks{receive, receive_count, receive_type});
  });
}

ONWARD_MPI(Neighbor_alltoallv, const void* send, const int send_counts[],
           const int send_displacements[], MPI_Datatype send_type, void* receive,
           const int receive_counts[], const int receive_displacements[], MPI_Datatype receive_type,
           MPI_Comm comm) {
  return run_collective(comm, [&](collective_call& call) {
    return neighbour_exchange(
        call, uneven_blocks{send, send_counts, send_displacements, send_type},
        uneven_blocks{receive, receive_counts, receive_displacements, receive_type});
  });
}

ONWARD_MPI(Ineighbor_alltoallv, const void* send, const int send_counts[],
           const int send_displacements[], MPI_Datatype send_type, void* receive,
           const int receive_counts[], const int receive_displacements[], MPI_Datatype receive_type,
           MPI_Comm comm, MPI_Request* request) {
  return start_collective(comm, request, [&](collective_call& call) {
    return neighbour_exchange(
        call, uneven_blocks{send, send_counts, send_displacements, send_type},
        uneven_blocks{receive, receive_counts, receive_displacements, receive_type});
  });
}

ONWARD_MPI(Neighbor_alltoallw, const void* send, const int send_counts[],
           const MPI_Aint send_displacements[], const MPI_Datatype send_types[], void* receive,
           const int receive_counts[], const MPI_Aint receive_displacements[],
           const MPI_Datatype receive_types[], MPI_Comm comm) {
  return run_collective(comm, [&](collective_call& call) {
    return neighbour_exchange(
        call, typed_blocks<MPI_Aint>{send, send_counts, send_displacements, send_types},
        typed_blocks<MPI_Aint>{receive, receive_counts, receive_displacements, receive_types});
  });
}

ONWARD_MPI(Ineighbor_alltoallw, const void* send, const int send_counts[],
           const MPI_Aint send_displacements[], const MPI_Datatype send_types[], void* receive,
           const int receive_counts[], const MPI_Aint receive_displacements[],
           const MPI_Datatype receive_types[], MPI_Comm comm, MPI_Request* request) {
  return start_collective(comm, request, [&](collective_call& call) {
    return neighbour_exchange(
        call, typed_blocks<MPI_Aint>{send, send_counts, send_displacements, send_types},
        typed_blocks<MPI_Aint>{receive, receive_counts, receive_displacements, receive_types});
  });
}

}  // namespace onward::mpi
