#include "core/entry.hpp"
#include "data/type_maps.hpp"

namespace onward::mpi {

namespace {

std::size_t block_length(int length) {
  if (length < 0) fail(MPI_ERR_ARG, "the block length %d is negative", length);
  return length;
}

/// Displacements of type int count elements, and those of type MPI_Aint count bytes.
template <class Displacement>
std::ptrdiff_t in_bytes(Displacement displacement, const datatype_object& element) {
  return std::is_same_v<Displacement, int> ? scaled(displacement, element.shape.extent())
                                           : displacement;
}

void record(type_recipe& recipe, std::span<const int> values) { append(recipe.integers, values); }
void record(type_recipe& recipe, std::span<const MPI_Aint> values) {
  append(recipe.addresses, values);
}

template <class Displacement>
void make_vector(int combiner, int count, int length, Displacement stride, MPI_Datatype old_type,
                 MPI_Datatype* new_type) {
  MPI_Datatype& result = required(new_type, "newtype");
  datatype_object& old = type_of(old_type);
  const std::size_t blocks = checked_count(count);
  const layout block = layout::array(old.shape, block_length(length));
  type_recipe recipe{combiner, {count, length}, {}, {ref(old)}};
  record(recipe, std::span<const Displacement>(&stride, 1));
  result = publish_type(
      copies_of(old, layout::strided(block, length == 0 ? 0 : blocks, in_bytes(stride, old))),
      std::move(recipe));
}

/// `lengths` holds one length for each block, or one for all.
template <class Displacement>
void make_indexed(int combiner, int count, std::span<const int> lengths,
                  const Displacement* displacements, MPI_Datatype old_type,
                  MPI_Datatype* new_type) {
  MPI_Datatype& result = required(new_type, "newtype");
  datatype_object& old = type_of(old_type);
  const auto offsets = array_argument(displacements, count, "array_of_displacements");
  std::vector<layout::block> blocks(offsets.size());
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    blocks[i] = {in_bytes(offsets[i], old), block_length(lengths[lengths.size() == 1 ? 0 : i])};
  }
  type_recipe recipe{combiner, {count}, {}, {ref(old)}};
  record(recipe, lengths);
  record(recipe, offsets);
  result = publish_type(copies_of(old, layout::indexed(old.shape, blocks)), std::move(recipe));
}

std::span<const int> block_lengths(const int* lengths, int count) {
  return array_argument(lengths, count, "array_of_blocklengths");
}

void make_struct(int count, const int* lengths, const MPI_Aint* displacements,
                 const MPI_Datatype* types, MPI_Datatype* new_type) {
  MPI_Datatype& result = required(new_type, "newtype");
  type_recipe recipe{MPI_COMBINER_STRUCT, {count}};
  record(recipe, block_lengths(lengths, count));
  record(recipe, array_argument(displacements, count, "array_of_displacements"));
  std::vector<type_field> fields;
  fields.reserve(count);
  recipe.types.reserve(count);
  for (const MPI_Datatype handle : array_argument(types, count, "array_of_types")) {
    const std::size_t i = fields.size();
    recipe.types.emplace_back(type_of(handle));
    fields.push_back({displacements[i], block_length(lengths[i]), recipe.types.back().get()});
  }
  result = publish_type(structure_of(fields), std::move(recipe));
}

/// The same map, with `old` as its one member.
type_map wrapping(const datatype_object& old) {
  type_map map = copies_of(old, old.shape);
  map.explicit_lower = old.explicit_lower;
  map.explicit_upper = old.explicit_upper;
  return map;
}

}  // namespace

ONWARD_MPI(Type_contiguous, int count, MPI_Datatype old_type, MPI_Datatype* new_type) {
  return guarded([&] {
    MPI_Datatype& result = required(new_type, "newtype");
    datatype_object& old = type_of(old_type);
    result = publish_type(copies_of(old, layout::array(old.shape, checked_count(count))),
                          {MPI_COMBINER_CONTIGUOUS, {count}, {}, {ref(old)}});
  });
}

ONWARD_MPI(Type_vector, int count, int length, int stride, MPI_Datatype old_type,
           MPI_Datatype* new_type) {
  return guarded(
      [&] { make_vector(MPI_COMBINER_VECTOR, count, length, stride, old_type, new_type); });
}

ONWARD_MPI(Type_create_hvector, int count, int length, MPI_Aint stride, MPI_Datatype old_type,
           MPI_Datatype* new_type) {
  return guarded(
      [&] { make_vector(MPI_COMBINER_HVECTOR, count, length, stride, old_type, new_type); });
}

ONWARD_MPI(Type_indexed, int count, const int* lengths, const int* displacements,
           MPI_Datatype old_type, MPI_Datatype* new_type) {
  return guarded([&] {
    make_indexed(MPI_COMBINER_INDEXED, count, block_lengths(lengths, count), displacements,
                 old_type, new_type);
  });
}

ONWARD_MPI(Type_create_hindexed, int count, const int* lengths, const MPI_Aint* displacements,
           MPI_Datatype old_type, MPI_Datatype* new_type) {
  return guarded([&] {
    make_indexed(MPI_COMBINER_HINDEXED, count, block_lengths(lengths, count), displacements,
                 old_type, new_type);
  });
}

ONWARD_MPI(Type_create_indexed_block, int count, int length, const int* displacements,
           MPI_Datatype old_type, MPI_Datatype* new_type) {
  return guarded([&] {
    make_indexed(MPI_COMBINER_INDEXED_BLOCK, count, {&length, 1}, displacements, old_type,
                 new_type);
  });
}

ONWARD_MPI(Type_create_hindexed_block, int count, int length, const MPI_Aint* displacements,
           MPI_Datatype old_type, MPI_Datatype* new_type) {
  return guarded([&] {
    make_indexed(MPI_COMBINER_HINDEXED_BLOCK, count, {&length, 1}, displacements, old_type,
                 new_type);
  });
}

ONWARD_MPI(Type_create_struct, int count, const int* lengths, const MPI_Aint* displacements,
           const MPI_Datatype* types, MPI_Datatype* new_type) {
  return guarded([&] { make_struct(count, lengths, displacements, types, new_type); });
}

ONWARD_MPI(Type_create_resized, MPI_Datatype old_type, MPI_Aint lower_bound, MPI_Aint extent,
           MPI_Datatype* new_type) {
  return guarded([&] {
    MPI_Datatype& result = required(new_type, "newtype");
    datatype_object& old = type_of(old_type);
    result = publish_type(with_bounds(wrapping(old), lower_bound, extent),
                          {MPI_COMBINER_RESIZED, {}, {lower_bound, extent}, {ref(old)}});
  });
}

ONWARD_MPI(Type_dup, MPI_Datatype old_type, MPI_Datatype* new_type) {
  return guarded([&] {
    MPI_Datatype& result = required(new_type, "newtype");
    datatype_object& old = type_of(old_type);
    type_map map = wrapping(old);
    map.committed = old.committed;
    MPI_Datatype copy = publish_type(std::move(map), {MPI_COMBINER_DUP, {}, {}, {ref(old)}});
    try {
      copy_attributes(old, type_of(copy));
    } catch (...) {
      unshare_type(copy);
      throw;
    }
    result = copy;
  });
}

ONWARD_MPI(Type_commit, MPI_Datatype* type) {
  return guarded([&] {
    // Other threads may be using a type that is committed already.
    datatype_object& target = type_of(required(type, "datatype"));
    if (!target.committed) target.commit();
  });
}

ONWARD_MPI(Type_free, MPI_Datatype* type) {
  return guarded([&] {
    datatype_object& target = type_of(required(type, "datatype"));
    if (target.permanent()) fail(MPI_ERR_TYPE, "a predefined datatype cannot be freed");
    if (!target.attributes.empty() && target.handle_copies == 1) delete_attributes(target);
    unshare_type(*type);
  });
}

// MPI 3.0 removed these, but programs still call them.

ONWARD_MPI(Type_hvector, int count, int length, MPI_Aint stride, MPI_Datatype old_type,
           MPI_Datatype* new_type) {
  return guarded(
      [&] { make_vector(MPI_COMBINER_HVECTOR, count, length, stride, old_type, new_type); });
}

ONWARD_MPI(Type_hindexed, int count, const int* lengths, const MPI_Aint* displacements,
           MPI_Datatype old_type, MPI_Datatype* new_type) {
  return guarded([&] {
    make_indexed(MPI_COMBINER_HINDEXED, count, block_lengths(lengths, count), displacements,
                 old_type, new_type);
  });
}

ONWARD_MPI(Type_struct, int count, const int* lengths, const MPI_Aint* displacements,
           const MPI_Datatype* types, MPI_Datatype* new_type) {
  return guarded([&] { make_struct(count, lengths, displacements, types, new_type); });
}

}  // namespace onward::mpi
