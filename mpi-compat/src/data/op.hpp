#pragma once

#include <onward/reduction.hpp>

#include "core/object.hpp"

namespace onward::mpi {

class op_object final : public object {
 public:
  using handle_type = MPI_Op;
  static constexpr handle_kind kind = handle_kind::op;

  /// Null in a predefined operation, which `builtin` names.
  MPI_User_function* function = nullptr;
  reduce_op builtin{};
  bool commutative = true;
};

/// MPI_Init calls it.
void define_predefined_ops();

}  // namespace onward::mpi
