// The collectives among neighbours.

#include "collectives/call.hpp"
#include "topologies/topology.hpp"

namespace onward::mpi {
namespace {

template <class Sent, class Received>
void neighbour_exchange(collective_call call, const Sent& send, const Received& receive) {
  if (!call.object().topology) {
    fail(MPI_ERR_TOPOLOGY,
         "the communicator has no topology, and so no neighbours; use one from MPI_Cart_create or "
         "MPI_Dist_graph_create");
  }
  const topology& shape = *call.object().topology;
  detail::pooled_list<outgoing_block> outgoing;
  detail::pooled_list<incoming_block> incoming;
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
  call.issue(
      [](const communicator& c, decltype(outgoing)&& out, decltype(incoming)&& in) {
        return exchange_with_neighbours(c, std::move(out), std::move(in));
      },
      outgoing, incoming);
}

}  // namespace

void mpi_neighbor_allgather(const call_form& form, const void* send, MPI_Count send_count,
                            MPI_Datatype send_type, void* receive, MPI_Count receive_count,
                            MPI_Datatype receive_type, comm_object& comm) {
  neighbour_exchange({form, comm}, same_block{send, send_count, send_type},
                     equal_blocks{receive, receive_count, receive_type});
}

void mpi_neighbor_allgatherv(const call_form& form, const void* send, MPI_Count send_count,
                             MPI_Datatype send_type, void* receive, integer_array receive_counts,
                             integer_array receive_displacements, MPI_Datatype receive_type,
                             comm_object& comm) {
  neighbour_exchange({form, comm}, same_block{send, send_count, send_type},
                     uneven_blocks{receive, receive_counts, receive_displacements, receive_type});
}

void mpi_neighbor_alltoall(const call_form& form, const void* send, MPI_Count send_count,
                           MPI_Datatype send_type, void* receive, MPI_Count receive_count,
                           MPI_Datatype receive_type, comm_object& comm) {
  neighbour_exchange({form, comm}, equal_blocks{send, send_count, send_type},
                     equal_blocks{receive, receive_count, receive_type});
}

void mpi_neighbor_alltoallv(const call_form& form, const void* send, integer_array send_counts,
                            integer_array send_displacements, MPI_Datatype send_type, void* receive,
                            integer_array receive_counts, integer_array receive_displacements,
                            MPI_Datatype receive_type, comm_object& comm) {
  neighbour_exchange({form, comm}, uneven_blocks{send, send_counts, send_displacements, send_type},
                     uneven_blocks{receive, receive_counts, receive_displacements, receive_type});
}

void mpi_neighbor_alltoallw(const call_form& form, const void* send, integer_array send_counts,
                            integer_array send_displacements, const MPI_Datatype* send_types,
                            void* receive, integer_array receive_counts,
                            integer_array receive_displacements, const MPI_Datatype* receive_types,
                            comm_object& comm) {
  neighbour_exchange({form, comm}, typed_blocks{send, send_counts, send_displacements, send_types},
                     typed_blocks{receive, receive_counts, receive_displacements, receive_types});
}

}  // namespace onward::mpi
