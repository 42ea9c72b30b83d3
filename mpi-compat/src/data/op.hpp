#pragma once

#include <onward/reduction.hpp>

#include "core/object.hpp"
#include "data/datatype.hpp"

namespace onward::mpi {

class op_object final : public object {
 public:
  using handle_type = MPI_Op;
  static constexpr handle_kind kind = handle_kind::op;

  /// Null in a predefined operation, which `builtin` and `name` describe.
  MPI_User_function* function = nullptr;
  reduce_op builtin{};
  const char* name = "a user-defined operation";
  bool commutative = true;
};

/// MPI_Init calls it.
void define_predefined_ops();

/// `op` on packed elements of `type`, for a collective. The result owns all that it needs.
reduction reduction_of(MPI_Op op, const datatype_object& type);

/// The same for one-sided access: MPI_REPLACE and MPI_NO_OP are allowed, a user's operation is not.
reduction accumulation_of(MPI_Op op, const datatype_object& type);

}  // namespace onward::mpi
