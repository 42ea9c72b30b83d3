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

template <class T>
void append(std::vector<T>& to, std::span<const T> more) {
  to.insert(to.end(), more.begin(), more.end());
}

}  // namespace onward::mpi
