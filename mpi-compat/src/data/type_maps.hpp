#pragma once

// The standard's rules for the bounds and the signature of a derived datatype.

#include <span>

#include "core/integers.hpp"
#include "data/datatype.hpp"

namespace onward::mpi {

/// A type made only of copies of `element`, which `shape` has placed.
type_map copies_of(const datatype_object& element, layout shape);

struct type_field {
  std::ptrdiff_t offset;
  std::size_t count;
  const datatype_object* type;
};

/// Unless its upper bound is explicit, a structure is padded as a compiler would pad it.
type_map structure_of(std::span<const type_field> fields);

type_map with_bounds(type_map map, std::ptrdiff_t lower_bound, std::ptrdiff_t extent);

/// `count` elements of `extent` bytes, in bytes.
std::ptrdiff_t scaled(std::ptrdiff_t count, std::ptrdiff_t extent);

/// Calls visit(basic_type, copies) along the signature of `count` elements, until it returns false.
template <class Visit>
void walk_signature(const datatype_object& type, std::size_t count, Visit visit) {
  struct level {
    const datatype_object* type;
    std::size_t copies_left;
    std::size_t next_member = 0;
  };
  if (type.shape.size() == 0) return;
  for (std::vector<level> stack{{&type, count}}; !stack.empty();) {
    level& top = stack.back();
    if (top.type->members.empty() && !visit(*top.type, std::exchange(top.copies_left, 0))) return;
    if (top.copies_left == 0) {
      stack.pop_back();
      continue;
    }
    const auto& [part, copies] = top.type->members[top.next_member];
    if (++top.next_member == top.type->members.size()) {
      top.next_member = 0;
      --top.copies_left;
    }
    stack.push_back({part.get(), copies});
  }
}

/// Gives a new derived datatype its first handle.
MPI_Datatype publish_type(type_map map, type_recipe recipe);

/// Notes a constructor's arguments, in order, in the arrays in which MPI_Type_get_contents returns
/// them. A _c constructor's counts and displacements all go to the large counts.
class recipe_writer {
 public:
  recipe_writer(int combiner, bool wide) noexcept : recipe_{combiner}, wide_(wide) {}

  void integers(std::span<const int> values) { append(recipe_.integers, values); }
  void counts(std::span<const MPI_Count> values) {
    wide_ ? append(recipe_.large_counts, values) : append(recipe_.integers, values);
  }
  void bytes(std::span<const MPI_Count> values) {
    wide_ ? append(recipe_.large_counts, values) : append(recipe_.addresses, values);
  }
  void type(datatype_object& part) { recipe_.types.emplace_back(part); }

  MPI_Datatype publish(type_map map) { return publish_type(std::move(map), std::move(recipe_)); }

 private:
  template <class To, class From>
  static void append(std::vector<To>& to, std::span<const From> more) {
    for (const From value : more) to.push_back(static_cast<To>(value));
  }

  type_recipe recipe_;
  bool wide_;
};

// The bodies of the constructors, with which stored_shape() builds a type again.

void mpi_type_contiguous(bool wide, MPI_Count count, datatype_object& old, MPI_Datatype& result);
void mpi_type_vector(bool wide, MPI_Count count, MPI_Count length, MPI_Count stride,
                     datatype_object& old, MPI_Datatype& result);
void mpi_type_create_hvector(bool wide, MPI_Count count, MPI_Count length, MPI_Count stride,
                             datatype_object& old, MPI_Datatype& result);
void mpi_type_indexed(bool wide, MPI_Count count, integer_array lengths,
                      integer_array displacements, datatype_object& old, MPI_Datatype& result);
void mpi_type_create_hindexed(bool wide, MPI_Count count, integer_array lengths,
                              integer_array displacements, datatype_object& old,
                              MPI_Datatype& result);
void mpi_type_create_indexed_block(bool wide, MPI_Count count, MPI_Count length,
                                   integer_array displacements, datatype_object& old,
                                   MPI_Datatype& result);
void mpi_type_create_hindexed_block(bool wide, MPI_Count count, MPI_Count length,
                                    integer_array displacements, datatype_object& old,
                                    MPI_Datatype& result);
void mpi_type_create_struct(bool wide, MPI_Count count, integer_array block_lengths,
                            integer_array displacements, const MPI_Datatype* types,
                            MPI_Datatype& result);
void mpi_type_create_resized(bool wide, datatype_object& old, MPI_Count lower_bound,
                             MPI_Count extent, MPI_Datatype& result);
void mpi_type_create_subarray(bool wide, int count, integer_array all_sizes,
                              integer_array all_subsizes, integer_array all_starts, int order,
                              datatype_object& old, MPI_Datatype& result);
void mpi_type_create_darray(bool wide, int size, int rank, int count, integer_array all_sizes,
                            const int* distributions, const int* arguments, const int* grid,
                            int order, datatype_object& old, MPI_Datatype& result);

}  // namespace onward::mpi
