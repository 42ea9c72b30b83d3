/* Grids and graphs, and the collectives among their neighbours. */
#include "check.h"

static int kind_of(MPI_Comm comm) {
  int kind = -99;
  MPI_Topo_test(comm, &kind);
  return kind;
}

static void check_dims(int nodes, int fixed_second, int a, int b, int c) {
  int sizes[3] = {0, fixed_second, 0};
  MPI_Dims_create(nodes, 3, sizes);
  CHECK(sizes[0] == a && sizes[1] == b && sizes[2] == c);
}

/* Every form of exchange. Block i must come from block from_block[i] of rank from[i]. */
static void test_exchanges(MPI_Comm comm, int in_degree, const int* from, const int* from_block) {
  enum { most = 8 };
  int rank, send[most], ones[most], forwards[most], backwards[most];
  MPI_Aint forward_bytes[most], backward_bytes[most];
  MPI_Datatype types[most];
  MPI_Comm_rank(comm, &rank);
  for (int i = 0; i < most; ++i) {
    send[i] = 100 * rank + i;
    ones[i] = 1;
    forwards[i] = i;
    backwards[i] = most - 1 - i;
    forward_bytes[i] = forwards[i] * (MPI_Aint)sizeof(int);
    backward_bytes[i] = backwards[i] * (MPI_Aint)sizeof(int);
    types[i] = MPI_INT;
  }
  for (int form = 0; form < 10; ++form) {
    int got[most];
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Datatype t = MPI_INT;
    memset(got, -1, sizeof got);
    /* clang-format off */
    switch (form) {
      case 0: MPI_Neighbor_allgather(send, 1, t, got, 1, t, comm); break;
      case 1: MPI_Ineighbor_allgather(send, 1, t, got, 1, t, comm, &request); break;
      case 2: MPI_Neighbor_allgatherv(send, 1, t, got, ones, backwards, t, comm); break;
      case 3: MPI_Ineighbor_allgatherv(send, 1, t, got, ones, backwards, t, comm, &request); break;
      case 4: MPI_Neighbor_alltoall(send, 1, t, got, 1, t, comm); break;
      case 5: MPI_Ineighbor_alltoall(send, 1, t, got, 1, t, comm, &request); break;
      case 6: MPI_Neighbor_alltoallv(send, ones, forwards, t, got, ones, backwards, t, comm); break;
      case 7: MPI_Ineighbor_alltoallv(send, ones, forwards, t, got, ones, backwards, t, comm, &request); break;
      case 8: MPI_Neighbor_alltoallw(send, ones, forward_bytes, types, got, ones, backward_bytes, types, comm); break;
      default: MPI_Ineighbor_alltoallw(send, ones, forward_bytes, types, got, ones, backward_bytes, types, comm, &request);
    }
    /* clang-format on */
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    for (int i = 0; i < most; ++i) {
      const int absent = i >= in_degree || from[i] == MPI_PROC_NULL;
      CHECK_EQ(got[form / 2 == 1 || form >= 6 ? backwards[i] : i],
               absent ? -1 : 100 * from[i] + (form < 4 ? 0 : from_block[i]));
    }
  }
}

static void test_slices(MPI_Comm grid, const int* sizes, const int* here) {
  for (int mask = 0; mask < 8; ++mask) {
    const int kept[3] = {mask & 1, mask & 2, mask & 4};
    int expected_size = 1, expected_rank = 0, expected_dimensions = 0;
    for (int d = 0; d < 3; ++d) {
      if (!kept[d]) continue;
      expected_size *= sizes[d];
      expected_rank = expected_rank * sizes[d] + here[d];
      ++expected_dimensions;
    }
    MPI_Comm slice;
    int size, rank, dimensions, first = world_rank, at[3];
    MPI_Cart_sub(grid, kept, &slice);
    if (mask != 0 || on_onward()) {
      MPI_Comm_size(slice, &size);
      MPI_Comm_rank(slice, &rank);
      MPI_Cartdim_get(slice, &dimensions);
      CHECK(size == expected_size && rank == expected_rank && dimensions == expected_dimensions);
      MPI_Bcast(&first, 1, MPI_INT, 0, slice);
      MPI_Cart_coords(grid, first, 3, at);
      for (int d = 0; d < 3; ++d) CHECK_EQ(at[d], kept[d] ? 0 : here[d]);
    }
    if (slice != MPI_COMM_NULL) MPI_Comm_free(&slice);
  }
}

/* It leaves out the last rank if their number is odd. Its dimensions of 1 and 2 are periodic, so a
 * rank is its own neighbour, and has another on both sides. */
static void test_grid(void) {
  const int sizes[3] = {2, world_size / 2, 1}, periodic[3] = {1, 0, 1};
  MPI_Comm made, grid;
  int rank;
  MPI_Cart_map(MPI_COMM_WORLD, 3, sizes, periodic, &rank);
  MPI_Cart_create(MPI_COMM_WORLD, 3, sizes, periodic, 0, &made);
  CHECK_EQ(made == MPI_COMM_NULL, world_rank >= 2 * sizes[1]);
  CHECK_EQ(rank, made == MPI_COMM_NULL ? MPI_UNDEFINED : world_rank);
  if (made == MPI_COMM_NULL) return;
  MPI_Comm_dup(made, &grid);
  MPI_Comm_free(&made);
  CHECK_EQ(kind_of(grid), MPI_CART);

  int got_sizes[3], got_periodic[3], here[3];
  MPI_Cart_get(grid, 3, got_sizes, got_periodic, here);
  CHECK(!memcmp(got_sizes, sizes, sizeof sizes) && !memcmp(got_periodic, periodic, sizeof sizes));
  CHECK(here[0] == rank / sizes[1] && here[1] == rank % sizes[1] && here[2] == 0);
  const int wrapped[3] = {here[0] - 4, here[1], 9};
  MPI_Cart_rank(grid, wrapped, &rank);
  CHECK_EQ(rank, world_rank);

  int from[6];
  const int from_block[6] = {1, 0, 3, 2, 5, 4};
  for (int d = 0; d < 3; ++d) MPI_Cart_shift(grid, d, 1, &from[2 * d], &from[2 * d + 1]);
  CHECK(from[0] == (rank + sizes[1]) % (2 * sizes[1]) && from[1] == from[0]);
  CHECK_EQ(from[2], here[1] == 0 ? MPI_PROC_NULL : rank - 1);
  CHECK_EQ(from[3], here[1] == sizes[1] - 1 ? MPI_PROC_NULL : rank + 1);
  CHECK(from[4] == rank && from[5] == rank);
  test_exchanges(grid, 6, from, from_block);
  test_slices(grid, sizes, here);

  if (on_onward()) {
    const int outside[3] = {0, sizes[1], 0};
    CHECK_ERROR(MPI_Cart_rank(grid, outside, &rank), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Cart_coords(grid, world_size, 3, here), MPI_ERR_RANK);
    CHECK_ERROR(MPI_Cart_shift(grid, 3, 1, from, from + 1), MPI_ERR_ARG);
    CHECK_ERROR(MPI_Graphdims_get(grid, from, from + 1), MPI_ERR_TOPOLOGY);
  }
  MPI_Comm_free(&grid);
}

static int ahead(int rank, int steps) { return (rank + steps + 2 * world_size) % world_size; }

static void test_ring_graph(void) {
  int index[64], edges[128], got_index[64], got_edges[128], nodes, count, from[2];
  for (int r = 0; r < world_size; ++r) {
    index[r] = 2 * r + 2;
    edges[2 * r] = ahead(r, -1);
    edges[2 * r + 1] = ahead(r, 1);
  }
  MPI_Comm graph;
  MPI_Graph_map(MPI_COMM_WORLD, world_size - 1, (int[64]){0}, edges, &count);
  CHECK_EQ(count, world_rank == world_size - 1 ? MPI_UNDEFINED : world_rank);
  MPI_Graph_create(MPI_COMM_WORLD, world_size, index, edges, 0, &graph);
  CHECK_EQ(kind_of(graph), MPI_GRAPH);
  MPI_Graphdims_get(graph, &nodes, &count);
  CHECK(nodes == world_size && count == 2 * world_size);
  MPI_Graph_get(graph, nodes, count, got_index, got_edges);
  CHECK(!memcmp(got_index, index, nodes * sizeof(int)));
  CHECK(!memcmp(got_edges, edges, count * sizeof(int)));
  MPI_Graph_neighbors_count(graph, 1, &count);
  CHECK_EQ(count, 2);
  MPI_Graph_neighbors(graph, world_rank, 2, from);
  test_exchanges(graph, 2, from, (int[]){1, 0});
  MPI_Comm_free(&graph);
}

/* Each rank sends to the next two. */
static void test_distributed_graph(void) {
  const int from[2] = {ahead(world_rank, -2), ahead(world_rank, -1)};
  const int to[2] = {ahead(world_rank, 1), ahead(world_rank, 2)};
  int in, out, weighted, sources[2], source_weights[2], destinations[2], destination_weights[2];
  MPI_Comm graph;
  MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, 2, from, MPI_UNWEIGHTED, 2, to, MPI_UNWEIGHTED,
                                 MPI_INFO_NULL, 0, &graph);
  CHECK_EQ(kind_of(graph), MPI_DIST_GRAPH);
  MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted);
  CHECK(in == 2 && out == 2 && !weighted);
  MPI_Dist_graph_neighbors(graph, 2, sources, MPI_UNWEIGHTED, 2, destinations, MPI_UNWEIGHTED);
  CHECK(!memcmp(sources, from, sizeof from) && !memcmp(destinations, to, sizeof to));
  test_exchanges(graph, 2, from, (int[]){1, 0});
  MPI_Comm_free(&graph);

  /* The same graph, with each rank giving the edges of another. Their weights name both ends. */
  const int other = ahead(world_rank, -1), degree = 2;
  const int targets[2] = {ahead(other, 1), ahead(other, 2)};
  const int weights[2] = {100 * other + targets[0], 100 * other + targets[1]};
  MPI_Dist_graph_create(MPI_COMM_WORLD, 1, &other, &degree, targets, weights, MPI_INFO_NULL, 0,
                        &graph);
  MPI_Dist_graph_neighbors_count(graph, &in, &out, &weighted);
  CHECK(in == 2 && out == 2 && weighted);
  MPI_Dist_graph_neighbors(graph, 2, sources, source_weights, 2, destinations, destination_weights);
  for (int i = 0; i < 2; ++i) {
    CHECK(sources[0] == from[i] || sources[1] == from[i]);
    CHECK(destinations[0] == to[i] || destinations[1] == to[i]);
    CHECK_EQ(source_weights[i], 100 * sources[i] + world_rank);
    CHECK_EQ(destination_weights[i], 100 * world_rank + destinations[i]);
  }
  MPI_Comm_free(&graph);
}

static void test_bad_topologies(void) {
  MPI_Comm comm = MPI_COMM_WORLD, made;
  int one[1] = {1}, too_far[1] = {world_size}, huge[2] = {1 << 30, 1 << 30}, negative[1] = {-1};
  CHECK_ERROR(MPI_Dims_create(7, 2, (int[]){2, 0}), MPI_ERR_DIMS);
  CHECK_ERROR(MPI_Dims_create(8, 2, (int[]){2, 2}), MPI_ERR_DIMS);
  CHECK_ERROR(MPI_Cart_create(comm, 2, huge, huge, 0, &made), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Cart_create(comm, 1, negative, one, 0, &made), MPI_ERR_DIMS);
  CHECK_ERROR(MPI_Cartdim_get(comm, one), MPI_ERR_TOPOLOGY);
  CHECK_ERROR(MPI_Graph_create(comm, 1, one, too_far, 0, &made), MPI_ERR_RANK);
  CHECK_ERROR(MPI_Graph_create(comm, 1, negative, one, 0, &made), MPI_ERR_ARG);
  CHECK_ERROR(MPI_Dist_graph_create(comm, 1, one, one, one, negative, MPI_INFO_NULL, 0, &made),
              MPI_ERR_ARG);
  CHECK_ERROR(
      MPI_Dist_graph_create_adjacent(comm, 1, too_far, one, 1, one, one, MPI_INFO_NULL, 0, &made),
      MPI_ERR_RANK);
}

int main(void) {
  test_begin();
  test_return_errors();
  CHECK(world_size >= 3 && world_size <= 64);
  CHECK_EQ(kind_of(MPI_COMM_WORLD), MPI_UNDEFINED);
  check_dims(1, 0, 1, 1, 1);
  check_dims(7, 0, 7, 1, 1);
  check_dims(6, 3, 2, 3, 1);
  check_dims(72, 1, 9, 1, 8);
  check_dims(432, 0, 9, 8, 6);
  test_grid();
  test_ring_graph();
  test_distributed_graph();
  if (on_onward()) test_bad_topologies();
  return test_end();
}
