// Cartesian grids. Ranks are laid out with the last dimension varying fastest.

#include <algorithm>
#include <cstdint>
#include <optional>

#include "topologies/topology.hpp"

namespace onward::mpi {
namespace {

using grid_view = std::span<const topology::dimension>;

std::vector<int> coordinates_in(grid_view grid, int rank) {
  std::vector<int> coordinates(grid.size());
  for (std::size_t d = grid.size(); d-- != 0; rank /= grid[d].size) {
    coordinates[d] = rank % grid[d].size;
  }
  return coordinates;
}

/// The coordinate within the dimension; negative if it lies beyond an end that does not wrap.
int wrapped(const topology::dimension& dimension, std::int64_t coordinate) noexcept {
  const std::int64_t within = (coordinate % dimension.size + dimension.size) % dimension.size;
  return dimension.periodic || within == coordinate ? static_cast<int>(within) : -1;
}

int shifted(grid_view grid, int rank, std::size_t dimension, std::int64_t distance) noexcept {
  int stride = 1;
  for (const topology::dimension& later : grid.subspan(dimension + 1)) stride *= later.size;
  const int from = rank / stride % grid[dimension].size;
  const int to = wrapped(grid[dimension], from + distance);
  return to < 0 ? MPI_PROC_NULL : rank + (to - from) * stride;
}

topology grid_topology(std::vector<topology::dimension> grid, int rank) {
  topology shape;
  shape.kind = MPI_CART;
  for (std::size_t d = 0; d < grid.size(); ++d) {
    for (const int distance : {-1, 1}) shape.sources.push_back(shifted(grid, rank, d, distance));
  }
  shape.destinations = shape.sources;
  shape.grid = std::move(grid);
  return shape;
}

struct checked_grid {
  checked_grid(const communicator& comm, int count, const int* sizes, const int* periodic) {
    if (count < 0) fail(MPI_ERR_DIMS, "the number of dimensions, %d, is negative", count);
    const std::span wraps = array_argument(periodic, count, "periods");
    for (const int size : array_argument(sizes, count, "dims")) {
      if (size <= 0) fail(MPI_ERR_DIMS, "dimension %zu has the size %d", dimensions.size(), size);
      if (size > comm.size() / nodes) {
        fail(MPI_ERR_ARG, "the grid needs more ranks than the communicator's %d", comm.size());
      }
      nodes *= size;
      dimensions.push_back({size, wraps[dimensions.size()] != 0});
    }
  }

  std::vector<topology::dimension> dimensions;
  int nodes = 1;
};

/// Finds the factors with the least gap between the largest and the smallest. Among those it takes,
/// as MPICH does, the ones whose smallest is largest, then whose next is, and so on.
class factor_search {
 public:
  factor_search(int product, std::span<const int> divisors, std::size_t count)
      : divisors_(divisors), trial_(count) {
    extend(product, 0);
  }

  /// They do not rise. There are none if there is no way.
  std::optional<std::vector<int>> best;

 private:
  void extend(int product, std::size_t filled) {
    if (product == 1) {
      std::fill(trial_.begin() + filled, trial_.end(), 1);
      if (!best || (!trial_.empty() && better(trial_, *best))) best = trial_;
      return;
    }
    for (const int factor : divisors_) {
      if (filled == trial_.size() || (filled != 0 && factor > trial_[filled - 1])) return;
      if (product % factor != 0 || (best && filled != 0 && trial_[0] - factor > gap(*best)))
        continue;
      std::int64_t reach = 1;
      for (std::size_t i = filled; i < trial_.size() && reach < product; ++i) reach *= factor;
      if (reach < product) continue;
      // No smallest factor is above the best one's largest.
      if (best && filled == 0 && factor - best->front() > gap(*best)) return;
      trial_[filled] = factor;
      extend(product / factor, filled + 1);
    }
  }
  static int gap(const std::vector<int>& factors) { return factors.front() - factors.back(); }
  static bool better(const std::vector<int>& a, const std::vector<int>& b) {
    if (gap(a) != gap(b)) return gap(a) < gap(b);
    return std::lexicographical_compare(b.rbegin(), b.rend(), a.rbegin(), a.rend());
  }

  std::span<const int> divisors_;
  std::vector<int> trial_;
};

std::vector<int> divisors_above_one(int number) {
  std::vector<int> divisors{number};
  for (int low = 2; low <= number / low; ++low) {
    if (number % low != 0) continue;
    divisors.push_back(low);
    if (low != number / low) divisors.push_back(number / low);
  }
  std::ranges::sort(divisors);
  return divisors;
}

}  // namespace

void mpi_dims_create(int nodes, int dimensions, int sizes[]) {
  if (nodes <= 0) fail(MPI_ERR_DIMS, "the number of nodes, %d, is not positive", nodes);
  if (dimensions < 0) fail(MPI_ERR_DIMS, "the number of dimensions, %d, is negative", dimensions);
  const std::span all = array_argument(sizes, dimensions, "dims");
  int rest = nodes;
  for (const int size : all) {
    if (size < 0 || (size != 0 && rest % size != 0)) {
      fail(MPI_ERR_DIMS, "%d nodes do not fit a fixed size of %d", nodes, size);
    }
    if (size != 0) rest /= size;
  }
  const auto factors =
      factor_search(rest, divisors_above_one(rest), std::ranges::count(all, 0)).best;
  if (!factors) {
    fail(MPI_ERR_DIMS, "every size is fixed, and they multiply to %d, not %d", nodes / rest, nodes);
  }
  auto next = factors->begin();
  for (int& size : all) {
    if (size == 0) size = *next++;
  }
}

void mpi_cart_create(call_site site, const comm_object& parent, int dimensions, const int sizes[],
                     const int periodic[], int /*reorder*/, MPI_Comm& result) {
  checked_grid given(parent.native, dimensions, sizes, periodic);
  result = publish_topology(parent, given.nodes,
                            grid_topology(std::move(given.dimensions), parent.native.rank()), site);
}

void mpi_cart_map(const comm_object& comm, int dimensions, const int sizes[], const int periodic[],
                  int& rank) {
  const communicator& c = comm.native;
  const checked_grid given(c, dimensions, sizes, periodic);
  rank = c.rank() < given.nodes ? c.rank() : MPI_UNDEFINED;
}

void mpi_cart_sub(call_site site, const comm_object& parent, const int kept[], MPI_Comm& result) {
  const grid_view whole = topology_of(parent, MPI_CART).grid;
  const std::span keeps = array_argument(kept, static_cast<int>(whole.size()), "remain_dims");
  const std::vector<int> here = coordinates_in(whole, parent.native.rank());

  // Grow the slice through this rank, one dimension at a time.
  std::vector<topology::dimension> part;
  std::vector<int> ranks{0};
  for (std::size_t d = 0; d < whole.size(); ++d) {
    if (keeps[d] != 0) part.push_back(whole[d]);
    const int first = keeps[d] != 0 ? 0 : here[d];
    const int end = keeps[d] != 0 ? whole[d].size : first + 1;
    for (const int prefix : std::exchange(ranks, {})) {
      for (int at = first; at < end; ++at) ranks.push_back(prefix * whole[d].size + at);
    }
  }
  communicator made;
  run(subset(parent.native, std::move(ranks), made), site);
  auto shape = std::make_shared<const topology>(grid_topology(std::move(part), made.rank()));
  result = publish_comm(parent, std::move(made), std::move(shape));
}

void mpi_cartdim_get(const comm_object& comm, int& dimensions) {
  dimensions = static_cast<int>(topology_of(comm, MPI_CART).grid.size());
}

void mpi_cart_get(const comm_object& c, int capacity, int sizes[], int periodic[],
                  int coordinates[]) {
  const grid_view grid = topology_of(c, MPI_CART).grid;
  std::vector<int> lengths;
  std::vector<int> wraps;
  for (const topology::dimension& dimension : grid) {
    lengths.push_back(dimension.size);
    wraps.push_back(dimension.periodic ? 1 : 0);
  }
  copy_out(lengths, sizes, capacity, "dims");
  copy_out(wraps, periodic, capacity, "periods");
  copy_out(coordinates_in(grid, c.native.rank()), coordinates, capacity, "coords");
}

void mpi_cart_rank(const comm_object& comm, const int coordinates[], int& rank) {
  const grid_view grid = topology_of(comm, MPI_CART).grid;
  const std::span at = array_argument(coordinates, static_cast<int>(grid.size()), "coords");
  int found = 0;
  for (std::size_t d = 0; d < grid.size(); ++d) {
    const int within = wrapped(grid[d], at[d]);
    if (within < 0) {
      fail(MPI_ERR_ARG,
           "coordinate %d is outside dimension %zu, which has the size %d and is "
           "not periodic",
           at[d], d, grid[d].size);
    }
    found = found * grid[d].size + within;
  }
  rank = found;
}

void mpi_cart_coords(const comm_object& c, int rank, int capacity, int coordinates[]) {
  const grid_view grid = topology_of(c, MPI_CART).grid;
  copy_out(coordinates_in(grid, checked_node(rank, c.native.size())), coordinates, capacity,
           "coords");
}

void mpi_cart_shift(const comm_object& c, int dimension, int distance, int& source,
                    int& destination) {
  const grid_view grid = topology_of(c, MPI_CART).grid;
  if (dimension < 0 || dimension >= std::ssize(grid)) {
    fail(MPI_ERR_ARG, "there is no dimension %d in a grid of %zu", dimension, grid.size());
  }
  const int rank = c.native.rank();
  source = shifted(grid, rank, dimension, -std::int64_t{distance});
  destination = shifted(grid, rank, dimension, distance);
}

}  // namespace onward::mpi
