// Graphs that every rank knows in full, and distributed ones, of which each knows its own edges.

#include <cstdint>
#include <numeric>

#include "topologies/topology.hpp"

namespace onward::mpi {
namespace {

std::vector<int> checked_nodes(const int* ranks, int count, int nodes, const char* name) {
  std::vector<int> list;
  for (const int rank : array_argument(ranks, count, name)) {
    list.push_back(checked_node(rank, nodes));
  }
  return list;
}

std::span<const int> graph_neighbours(const topology& graph, int rank) {
  checked_node(rank, static_cast<int>(graph.index.size()));
  const int first = rank == 0 ? 0 : graph.index[rank - 1];
  return std::span(graph.edges).subspan(first, graph.index[rank] - first);
}

topology checked_graph(const communicator& comm, int nodes, const int* index, const int* edges) {
  if (nodes > comm.size()) {
    fail(MPI_ERR_ARG, "the graph has %d nodes, but the communicator only %d ranks", nodes,
         comm.size());
  }
  topology graph;
  graph.kind = MPI_GRAPH;
  int total = 0;
  for (const int end : array_argument(index, nodes, "index")) {
    if (end < total) {
      fail(MPI_ERR_ARG, "index[%zu] is %d, but as a running total it cannot be below %d",
           graph.index.size(), end, total);
    }
    graph.index.push_back(total = end);
  }
  graph.edges = checked_nodes(edges, total, nodes, "edges");
  if (comm.rank() < nodes) {
    const std::span own = graph_neighbours(graph, comm.rank());
    graph.sources.assign(own.begin(), own.end());
    graph.destinations = graph.sources;
  }
  return graph;
}

std::vector<int> checked_weights(const int* weights, int count) {
  if (weights == MPI_UNWEIGHTED || count == 0) return {};
  if (weights == MPI_WEIGHTS_EMPTY) {
    fail(MPI_ERR_ARG, "the weights are MPI_WEIGHTS_EMPTY, but there are %d edges", count);
  }
  const std::span all = array_argument(weights, count, "weights");
  for (const int weight : all) {
    if (weight < 0) fail(MPI_ERR_ARG, "the weight %d is negative", weight);
  }
  return {all.begin(), all.end()};
}

/// What one rank must learn about an edge that ends or begins at it.
struct edge_end {
  int other;
  int weight;
  int incoming;
};

/// Takes lists[r] to rank r, and returns what came here, in the order of the senders.
std::vector<edge_end> deliver_edge_ends(const communicator& comm,
                                        const std::vector<std::vector<edge_end>>& lists,
                                        call_site site) {
  std::vector<std::uint64_t> counts;
  counts.reserve(lists.size());
  for (const auto& list : lists) counts.push_back(list.size());
  const mutable_buffer count_bytes{counts.data(), counts.size() * sizeof counts[0]};
  run(alltoall(comm, count_bytes, count_bytes), site);

  std::vector<edge_end> arrived(std::accumulate(counts.begin(), counts.end(), std::size_t{0}));
  std::vector<outgoing_block> outgoing;
  std::vector<incoming_block> incoming;
  edge_end* next = arrived.data();
  for (int rank = 0; rank < comm.size(); next += counts[rank++]) {
    const std::span list = lists[rank];
    if (!list.empty()) outgoing.push_back({{list.data(), list.size_bytes()}, rank});
    if (counts[rank] != 0) incoming.push_back({{next, counts[rank] * sizeof *next}, rank});
  }
  run(exchange_with_neighbours(comm, std::move(outgoing), std::move(incoming)), site);
  return arrived;
}

}  // namespace

void mpi_graph_create(call_site site, const comm_object& parent, int nodes, const int index[],
                      const int edges[], int /*reorder*/, MPI_Comm& result) {
  result = publish_topology(parent, nodes, checked_graph(parent.native, nodes, index, edges), site);
}

void mpi_graph_map(const comm_object& comm, int nodes, const int index[], const int edges[],
                   int& rank) {
  const communicator& c = comm.native;
  checked_graph(c, nodes, index, edges);
  rank = c.rank() < nodes ? c.rank() : MPI_UNDEFINED;
}

void mpi_graphdims_get(const comm_object& comm, int& nodes, int& edges) {
  const topology& graph = topology_of(comm, MPI_GRAPH);
  nodes = static_cast<int>(graph.index.size());
  edges = static_cast<int>(graph.edges.size());
}

void mpi_graph_get(const comm_object& comm, int index_capacity, int edge_capacity, int index[],
                   int edges[]) {
  const topology& graph = topology_of(comm, MPI_GRAPH);
  copy_out(graph.index, index, index_capacity, "index");
  copy_out(graph.edges, edges, edge_capacity, "edges");
}

void mpi_graph_neighbors_count(const comm_object& comm, int rank, int& count) {
  const topology& graph = topology_of(comm, MPI_GRAPH);
  count = static_cast<int>(graph_neighbours(graph, rank).size());
}

void mpi_graph_neighbors(const comm_object& comm, int rank, int capacity, int neighbours[]) {
  const topology& graph = topology_of(comm, MPI_GRAPH);
  copy_out(graph_neighbours(graph, rank), neighbours, capacity, "neighbors");
}

void mpi_dist_graph_create_adjacent(call_site site, const comm_object& parent, int in_degree,
                                    const int sources[], const int* source_weights, int out_degree,
                                    const int destinations[], const int* destination_weights,
                                    MPI_Info info, int /*reorder*/, MPI_Comm& result) {
  const int nodes = one_group_of(parent).size();
  hints_of(info);
  topology shape;
  shape.kind = MPI_DIST_GRAPH;
  shape.sources = checked_nodes(sources, in_degree, nodes, "sources");
  shape.destinations = checked_nodes(destinations, out_degree, nodes, "destinations");
  shape.weighted = source_weights != MPI_UNWEIGHTED || destination_weights != MPI_UNWEIGHTED;
  shape.source_weights = checked_weights(source_weights, in_degree);
  shape.destination_weights = checked_weights(destination_weights, out_degree);
  result = publish_topology(parent, nodes, std::move(shape), site);
}

void mpi_dist_graph_create(call_site site, const comm_object& parent, int count,
                           const int sources[], const int degrees[], const int destinations[],
                           const int* weights, MPI_Info info, int /*reorder*/, MPI_Comm& result) {
  const int nodes = one_group_of(parent).size();
  hints_of(info);
  const std::vector<int> origins = checked_nodes(sources, count, nodes, "sources");
  std::vector<int> from;
  for (std::size_t i = 0; const int degree : array_argument(degrees, count, "degrees")) {
    if (degree < 0) fail(MPI_ERR_ARG, "degrees[%zu] is negative", i);
    from.insert(from.end(), degree, origins[i++]);
  }
  const auto edges = static_cast<int>(from.size());
  const std::vector<int> to = checked_nodes(destinations, edges, nodes, "destinations");
  std::vector<int> weight = checked_weights(weights, edges);
  weight.resize(edges);

  std::vector<std::vector<edge_end>> lists(nodes);
  for (int e = 0; e < edges; ++e) {
    lists[from[e]].push_back({to[e], weight[e], 0});
    lists[to[e]].push_back({from[e], weight[e], 1});
  }
  topology shape;
  shape.kind = MPI_DIST_GRAPH;
  shape.weighted = weights != MPI_UNWEIGHTED;
  for (const edge_end& end : deliver_edge_ends(parent.native, lists, site)) {
    (end.incoming != 0 ? shape.sources : shape.destinations).push_back(end.other);
    (end.incoming != 0 ? shape.source_weights : shape.destination_weights).push_back(end.weight);
  }
  result = publish_topology(parent, nodes, std::move(shape), site);
}

void mpi_dist_graph_neighbors_count(const comm_object& comm, int& in_degree, int& out_degree,
                                    int& weighted) {
  const topology& graph = topology_of(comm, MPI_DIST_GRAPH);
  in_degree = static_cast<int>(graph.sources.size());
  out_degree = static_cast<int>(graph.destinations.size());
  weighted = graph.weighted ? 1 : 0;
}

void mpi_dist_graph_neighbors(const comm_object& comm, int in_capacity, int sources[],
                              int* source_weights, int out_capacity, int destinations[],
                              int* destination_weights) {
  const topology& graph = topology_of(comm, MPI_DIST_GRAPH);
  const auto wanted = [&](const int* weights) {
    return graph.weighted && weights != MPI_UNWEIGHTED && weights != MPI_WEIGHTS_EMPTY;
  };
  copy_out(graph.sources, sources, in_capacity, "sources");
  copy_out(graph.destinations, destinations, out_capacity, "destinations");
  if (wanted(source_weights)) {
    copy_out(graph.source_weights, source_weights, in_capacity, "sourceweights");
  }
  if (wanted(destination_weights)) {
    copy_out(graph.destination_weights, destination_weights, out_capacity, "destweights");
  }
}

}  // namespace onward::mpi
