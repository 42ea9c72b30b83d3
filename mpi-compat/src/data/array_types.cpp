// Subarrays and distributed arrays. Each dimension, from the one that varies fastest, selects
// some of its elements and is then given the extent of all of them.

#include <algorithm>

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

std::span<const int> per_dimension(const int* values, int dimensions, const char* name) {
  if (dimensions < 1) fail(MPI_ERR_ARG, "an array cannot have %d dimensions", dimensions);
  return array_argument(values, dimensions, name);
}

std::ptrdiff_t distributed_block(int distribution, int argument, int size, int processes) {
  if (distribution == MPI_DISTRIBUTE_NONE) {
    if (processes != 1) {
      fail(MPI_ERR_ARG, "a dimension that is not distributed needs 1 process, not %d", processes);
    }
    return size;
  }
  if (distribution != MPI_DISTRIBUTE_BLOCK && distribution != MPI_DISTRIBUTE_CYCLIC) {
    fail(MPI_ERR_ARG, "%d is none of the MPI_DISTRIBUTE_ constants", distribution);
  }
  const int least = distribution == MPI_DISTRIBUTE_BLOCK ? (size - 1) / processes + 1 : 1;
  if (argument == MPI_DISTRIBUTE_DFLT_DARG) return least;
  if (argument < least) {
    fail(MPI_ERR_ARG, "the distribution argument %d is too small; it must be at least %d", argument,
         least);
  }
  return argument;
}

}  // namespace

ONWARD_MPI(Type_create_subarray, int count, const int* sizes, const int* subsizes,
           const int* starts, int order, MPI_Datatype old_type, MPI_Datatype* new_type) {
  return guarded([&] {
    MPI_Datatype& result = required(new_type, "newtype");
    datatype_object& old = type_of(old_type);
    type_recipe recipe{MPI_COMBINER_SUBARRAY, {count}, {}, {ref(old)}};
    append(recipe.integers, per_dimension(sizes, count, "array_of_sizes"));
    append(recipe.integers, per_dimension(subsizes, count, "array_of_subsizes"));
    append(recipe.integers, per_dimension(starts, count, "array_of_starts"));
    recipe.integers.push_back(order);

    std::vector<dimension> dimensions;
    for (int i = 0; i < count; ++i) {
      if (sizes[i] < 1 || subsizes[i] < 0 || starts[i] < 0 || starts[i] > sizes[i] - subsizes[i]) {
        fail(MPI_ERR_ARG, "in dimension %d, %d elements from index %d do not lie within %d", i,
             subsizes[i], starts[i], sizes[i]);
      }
      dimensions.push_back({sizes[i], starts[i], subsizes[i], sizes[i]});
    }
    result = publish_type(array_selection(old, std::move(dimensions), order), std::move(recipe));
  });
}

ONWARD_MPI(Type_create_darray, int size, int rank, int count, const int* sizes,
           const int* distributions, const int* arguments, const int* grid, int order,
           MPI_Datatype old_type, MPI_Datatype* new_type) {
  return guarded([&] {
    MPI_Datatype& result = required(new_type, "newtype");
    datatype_object& old = type_of(old_type);
    if (rank < 0 || rank >= size) fail(MPI_ERR_RANK, "there is no rank %d among %d", rank, size);
    type_recipe recipe{MPI_COMBINER_DARRAY, {size, rank, count}, {}, {ref(old)}};
    append(recipe.integers, per_dimension(sizes, count, "array_of_gsizes"));
    append(recipe.integers, per_dimension(distributions, count, "array_of_distribs"));
    append(recipe.integers, per_dimension(arguments, count, "array_of_dargs"));
    append(recipe.integers, per_dimension(grid, count, "array_of_psizes"));
    recipe.integers.push_back(order);

    // The grid of processes is in row-major order, whatever the array's is.
    std::vector<dimension> dimensions;
    int slab = size;
    for (int i = 0; i < count; ++i) {
      if (sizes[i] < 1) fail(MPI_ERR_ARG, "dimension %d has the size %d", i, sizes[i]);
      if (grid[i] < 1 || slab % grid[i] != 0 || (i == count - 1 && slab != grid[i])) {
        fail(MPI_ERR_ARG, "the grid does not have %d processes", size);
      }
      slab /= grid[i];
      const std::ptrdiff_t block =
          distributed_block(distributions[i], arguments[i], sizes[i], grid[i]);
      dimensions.push_back({sizes[i], rank / slab % grid[i] * block,
                            std::min<std::ptrdiff_t>(block, sizes[i]), grid[i] * block});
    }
    result = publish_type(array_selection(old, std::move(dimensions), order), std::move(recipe));
  });
}

}  // namespace onward::mpi
