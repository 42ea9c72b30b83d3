// Subarrays and distributed arrays. Each dimension, from the one that varies fastest, selects
// some of its elements and is then given the extent of all of them.

#include <algorithm>
#include <array>

#include "core/entry.hpp"
#include "data/type_maps.hpp"

namespace onward::mpi {

namespace {

/// Of `size` elements, those in blocks of `block` that begin at `first`, `first + period`, ...
struct dimension {
  std::ptrdiff_t size;
  std::ptrdiff_t first;
  std::ptrdiff_t block;
  std::ptrdiff_t period;
};

layout selection(const layout& element, const dimension& along) {
  const std::ptrdiff_t extent = element.extent();
  const std::ptrdiff_t after_first = std::max<std::ptrdiff_t>(along.size - along.first, 0);
  const std::ptrdiff_t periods = after_first / along.period;
  const layout whole_blocks = layout::strided(layout::array(element, along.block), periods,
                                              periods > 1 ? scaled(along.period, extent) : 0);
  const auto rest = static_cast<std::size_t>(std::min(after_first % along.period, along.block));
  const std::ptrdiff_t first = std::min(along.first, along.size);
  const layout::field parts[]{{scaled(first, extent), 1, &whole_blocks},
                              {scaled(first + periods * along.period, extent), rest, &element}};
  return layout::concatenated(parts).resized(0, scaled(along.size, extent));
}

type_map array_selection(const datatype_object& element, std::vector<dimension> dimensions,
                         int order) {
  if (order != MPI_ORDER_C && order != MPI_ORDER_FORTRAN) {
    fail(MPI_ERR_ARG, "the order %d is neither MPI_ORDER_C nor MPI_ORDER_FORTRAN", order);
  }
  if (order == MPI_ORDER_C) std::ranges::reverse(dimensions);
  layout shape = element.shape;
  for (const dimension& along : dimensions) shape = selection(shape, along);
  return with_bounds(copies_of(element, shape), 0, shape.extent());
}

void check_dimensions(int dimensions) {
  if (dimensions < 1) fail(MPI_ERR_ARG, "an array cannot have %d dimensions", dimensions);
}

std::ptrdiff_t distributed_block(int distribution, int argument, std::ptrdiff_t size,
                                 int processes) {
  if (distribution == MPI_DISTRIBUTE_NONE) {
    if (processes != 1) {
      fail(MPI_ERR_ARG, "a dimension that is not distributed needs 1 process, not %d", processes);
    }
    return size;
  }
  if (distribution != MPI_DISTRIBUTE_BLOCK && distribution != MPI_DISTRIBUTE_CYCLIC) {
    fail(MPI_ERR_ARG, "%d is none of the MPI_DISTRIBUTE_ constants", distribution);
  }
  const std::ptrdiff_t least =
      distribution == MPI_DISTRIBUTE_BLOCK ? (size - 1) / processes + 1 : 1;
  if (argument == MPI_DISTRIBUTE_DFLT_DARG) return least;
  if (argument < least) {
    fail(MPI_ERR_ARG, "the distribution argument %d is too small; it must be at least %td",
         argument, least);
  }
  return argument;
}

}  // namespace

void mpi_type_create_subarray(bool wide, int count, integer_array all_sizes,
                              integer_array all_subsizes, integer_array all_starts, int order,
                              datatype_object& old, MPI_Datatype& result) {
  check_dimensions(count);
  const std::vector<MPI_Count> sizes = all_sizes.first(count, "array_of_sizes");
  const std::vector<MPI_Count> subsizes = all_subsizes.first(count, "array_of_subsizes");
  const std::vector<MPI_Count> starts = all_starts.first(count, "array_of_starts");
  recipe_writer recipe(MPI_COMBINER_SUBARRAY, wide);
  recipe.integers({&count, 1});
  recipe.counts(sizes);
  recipe.counts(subsizes);
  recipe.counts(starts);
  recipe.integers({&order, 1});
  recipe.type(old);

  std::vector<dimension> dimensions;
  for (int i = 0; i < count; ++i) {
    const dimension along{sizes[i], starts[i], subsizes[i], sizes[i]};
    if (along.size < 1 || along.block < 0 || along.first < 0 ||
        along.first > along.size - along.block) {
      fail(MPI_ERR_ARG, "in dimension %d, %td elements from index %td do not lie within %td", i,
           along.block, along.first, along.size);
    }
    dimensions.push_back(along);
  }
  result = recipe.publish(array_selection(old, std::move(dimensions), order));
}

void mpi_type_create_darray(bool wide, int size, int rank, int count, integer_array all_sizes,
                            const int* distributions, const int* arguments, const int* grid,
                            int order, datatype_object& old, MPI_Datatype& result) {
  if (rank < 0 || rank >= size) fail(MPI_ERR_RANK, "there is no rank %d among %d", rank, size);
  check_dimensions(count);
  const std::vector<MPI_Count> sizes = all_sizes.first(count, "array_of_gsizes");
  recipe_writer recipe(MPI_COMBINER_DARRAY, wide);
  recipe.integers(std::array{size, rank, count});
  recipe.counts(sizes);
  recipe.integers(array_argument(distributions, count, "array_of_distribs"));
  recipe.integers(array_argument(arguments, count, "array_of_dargs"));
  recipe.integers(array_argument(grid, count, "array_of_psizes"));
  recipe.integers({&order, 1});
  recipe.type(old);

  // The grid of processes is in row-major order, whatever the array's is.
  std::vector<dimension> dimensions;
  int slab = size;
  for (int i = 0; i < count; ++i) {
    const std::ptrdiff_t length = sizes[i];
    if (length < 1) fail(MPI_ERR_ARG, "dimension %d has the size %td", i, length);
    if (grid[i] < 1 || slab % grid[i] != 0 || (i == count - 1 && slab != grid[i])) {
      fail(MPI_ERR_ARG, "the grid does not have %d processes", size);
    }
    slab /= grid[i];
    const std::ptrdiff_t block = distributed_block(distributions[i], arguments[i], length, grid[i]);
    dimensions.push_back({length, scaled(rank / slab % grid[i], block), std::min(block, length),
                          scaled(grid[i], block)});
  }
  result = recipe.publish(array_selection(old, std::move(dimensions), order));
}

}  // namespace onward::mpi
