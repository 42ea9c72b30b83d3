#pragma once

// The standard's rules for the bounds and the signature of a derived datatype.

#include <span>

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

}  // namespace onward::mpi
