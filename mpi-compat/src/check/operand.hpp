#pragma once

// A call's buffer arguments, as yet unchecked.

#include <mpi.h>

#include <cstddef>
#include <optional>

#include "core/integers.hpp"

namespace onward::mpi {

struct operand {
  struct layout_by_peer {
    integer_array counts;
    integer_array displacements;
    /// If there are any, displacements are in bytes.
    const MPI_Datatype* types;
  };

  const void* base;
  MPI_Count count;
  MPI_Datatype type;
  /// Whether it has a block for each peer. Unless they are `uneven`, they follow each other.
  bool blocks;
  std::optional<layout_by_peer> uneven;

  [[nodiscard]] bool in_place() const noexcept { return base == MPI_IN_PLACE; }
};

inline operand one(const void* base, MPI_Count count, MPI_Datatype type) noexcept {
  return {base, count, type, false, {}};
}
inline operand each(const void* base, MPI_Count count, MPI_Datatype type) noexcept {
  return {base, count, type, true, {}};
}
/// For blocks that are never displaced.
inline operand each(const void* base, integer_array counts, MPI_Datatype type) noexcept {
  return {base, 0, type, true, {{counts, counts, nullptr}}};
}
inline operand each(const void* base, integer_array counts, integer_array displacements,
                    MPI_Datatype type) noexcept {
  return {base, 0, type, true, {{counts, displacements, nullptr}}};
}
inline operand each(const void* base, integer_array counts, integer_array displacements,
                    const MPI_Datatype* types) noexcept {
  return {base, 0, MPI_DATATYPE_NULL, true, {{counts, displacements, types}}};
}

/// The remote side of a one-sided access.
struct target_operand {
  MPI_Win window;
  int rank;
  MPI_Aint displacement;
  MPI_Count count;
  MPI_Datatype type;
};

}  // namespace onward::mpi
