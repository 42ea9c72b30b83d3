#include <array>

#include "core/entry.hpp"
#include "data/type_maps.hpp"

namespace onward::mpi {

namespace {

std::size_t block_length(MPI_Count length) {
  if (length < 0)
    fail(MPI_ERR_ARG, "the block length %lld is negative", static_cast<long long>(length));
  return length;
}

/// What a constructor's strides and displacements count.
enum class displacement_unit : std::uint8_t { elements, bytes };

std::ptrdiff_t in_bytes(MPI_Count displacement, displacement_unit unit,
                        const datatype_object& element) {
  return unit == displacement_unit::bytes ? displacement
                                          : scaled(displacement, element.shape.extent());
}

void note_displacements(recipe_writer& recipe, displacement_unit unit,
                        std::span<const MPI_Count> values) {
  unit == displacement_unit::bytes ? recipe.bytes(values) : recipe.counts(values);
}

MPI_Datatype make_vector(recipe_writer recipe, displacement_unit unit, MPI_Count count,
                         MPI_Count length, MPI_Count stride, datatype_object& old) {
  const std::size_t blocks = checked_count(count);
  const layout block = layout::array(old.shape, block_length(length));
  recipe.counts(std::array{count, length});
  note_displacements(recipe, unit, {&stride, 1});
  recipe.type(old);
  return recipe.publish(copies_of(
      old, layout::strided(block, length == 0 ? 0 : blocks, in_bytes(stride, unit, old))));
}

/// `lengths` holds one length for each block, or one for all.
MPI_Datatype make_indexed(recipe_writer recipe, displacement_unit unit, MPI_Count count,
                          std::span<const MPI_Count> lengths, integer_array displacements,
                          datatype_object& old) {
  const std::vector<MPI_Count> offsets = displacements.first(count, "array_of_displacements");
  std::vector<layout::block> blocks(offsets.size());
  for (std::size_t i = 0; i < blocks.size(); ++i) {
    blocks[i] = {in_bytes(offsets[i], unit, old),
                 block_length(lengths[lengths.size() == 1 ? 0 : i])};
  }
  recipe.counts({&count, 1});
  recipe.counts(lengths);
  note_displacements(recipe, unit, offsets);
  recipe.type(old);
  return recipe.publish(copies_of(old, layout::indexed(old.shape, blocks)));
}

/// The same map, with `old` as its one member.
type_map wrapping(const datatype_object& old) {
  type_map map = copies_of(old, old.shape);
  map.explicit_lower = old.explicit_lower;
  map.explicit_upper = old.explicit_upper;
  return map;
}

}  // namespace

void mpi_type_contiguous(bool wide, MPI_Count count, datatype_object& old, MPI_Datatype& result) {
  recipe_writer recipe(MPI_COMBINER_CONTIGUOUS, wide);
  recipe.counts({&count, 1});
  recipe.type(old);
  result = recipe.publish(copies_of(old, layout::array(old.shape, checked_count(count))));
}

void mpi_type_vector(bool wide, MPI_Count count, MPI_Count length, MPI_Count stride,
                     datatype_object& old, MPI_Datatype& result) {
  result = make_vector({MPI_COMBINER_VECTOR, wide}, displacement_unit::elements, count, length,
                       stride, old);
}

void mpi_type_create_hvector(bool wide, MPI_Count count, MPI_Count length, MPI_Count stride,
                             datatype_object& old, MPI_Datatype& result) {
  result = make_vector({MPI_COMBINER_HVECTOR, wide}, displacement_unit::bytes, count, length,
                       stride, old);
}

void mpi_type_indexed(bool wide, MPI_Count count, integer_array lengths,
                      integer_array displacements, datatype_object& old, MPI_Datatype& result) {
  result = make_indexed({MPI_COMBINER_INDEXED, wide}, displacement_unit::elements, count,
                        lengths.first(count, "array_of_blocklengths"), displacements, old);
}

void mpi_type_create_hindexed(bool wide, MPI_Count count, integer_array lengths,
                              integer_array displacements, datatype_object& old,
                              MPI_Datatype& result) {
  result = make_indexed({MPI_COMBINER_HINDEXED, wide}, displacement_unit::bytes, count,
                        lengths.first(count, "array_of_blocklengths"), displacements, old);
}

void mpi_type_create_indexed_block(bool wide, MPI_Count count, MPI_Count length,
                                   integer_array displacements, datatype_object& old,
                                   MPI_Datatype& result) {
  result = make_indexed({MPI_COMBINER_INDEXED_BLOCK, wide}, displacement_unit::elements, count,
                        {&length, 1}, displacements, old);
}

void mpi_type_create_hindexed_block(bool wide, MPI_Count count, MPI_Count length,
                                    integer_array displacements, datatype_object& old,
                                    MPI_Datatype& result) {
  result = make_indexed({MPI_COMBINER_HINDEXED_BLOCK, wide}, displacement_unit::bytes, count,
                        {&length, 1}, displacements, old);
}

void mpi_type_create_struct(bool wide, MPI_Count count, integer_array block_lengths,
                            integer_array displacements, const MPI_Datatype* types,
                            MPI_Datatype& result) {
  const std::vector<MPI_Count> lengths = block_lengths.first(count, "array_of_blocklengths");
  const std::vector<MPI_Count> offsets = displacements.first(count, "array_of_displacements");
  recipe_writer recipe(MPI_COMBINER_STRUCT, wide);
  recipe.counts({&count, 1});
  recipe.counts(lengths);
  recipe.bytes(offsets);
  std::vector<type_field> fields;
  fields.reserve(count);
  for (const MPI_Datatype handle : array_argument(types, count, "array_of_types")) {
    datatype_object& part = type_of(handle);
    recipe.type(part);
    fields.push_back({offsets[fields.size()], block_length(lengths[fields.size()]), &part});
  }
  result = recipe.publish(structure_of(fields));
}

void mpi_type_create_resized(bool wide, datatype_object& old, MPI_Count lower_bound,
                             MPI_Count extent, MPI_Datatype& result) {
  recipe_writer recipe(MPI_COMBINER_RESIZED, wide);
  recipe.bytes(std::array{lower_bound, extent});
  recipe.type(old);
  result = recipe.publish(with_bounds(wrapping(old), lower_bound, extent));
}

void mpi_type_dup(datatype_object& old, MPI_Datatype& result) {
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
}

void mpi_type_commit(MPI_Datatype& type) {
  // Other threads may be using a type that is committed already.
  datatype_object& target = type_of(type);
  if (!target.committed) target.commit();
}

void mpi_type_free(MPI_Datatype& type) {
  datatype_object& target = type_of(type);
  if (target.permanent()) fail(MPI_ERR_TYPE, "a predefined datatype cannot be freed");
  if (!target.attributes.empty() && target.handle_copies == 1) delete_attributes(target);
  unshare_type(type);
}

}  // namespace onward::mpi
