#pragma once

#include <optional>

#include <onward/reduction.hpp>

#include "core/object.hpp"
#include "data/datatype.hpp"
#include "data/user_operation.hpp"

namespace onward::mpi {

class op_object final : public callback_object {
 public:
  using handle_type = MPI_Op;
  static constexpr handle_kind kind = handle_kind::op;

  [[nodiscard]] bool from_user() const noexcept {
    return function != nullptr || wide_function != nullptr;
  }

  /// A user's operation has one of these. `builtin` and `name` describe a predefined one.
  MPI_User_function* function = nullptr;
  MPI_User_function_c* wide_function = nullptr;
  reduce_op builtin{};
  const char* name = "a user-defined operation";
  bool commutative = true;
};

/// MPI_Init calls it.
void define_predefined_ops();

inline const op_object& op_of(MPI_Op op) { return lookup<op_object>(op); }

/// An operation on packed elements of a datatype, for a collective.
class checked_reduction {
 public:
  [[gnu::always_inline]] checked_reduction(MPI_Op handle, const datatype_object& type) {
    const op_object& op = op_of(handle);
    if (type.reductions != nullptr && !op.from_user()) [[likely]] {
      chosen_ = &(*type.reductions)[static_cast<std::size_t>(op.builtin)];
      if (*chosen_) return;
    }
    chosen_ = &made_.emplace(op, type).result;
  }
  checked_reduction(const checked_reduction&) = delete;

  /// It and its copies last only as long as this object.
  [[nodiscard]] const reduction& get() const noexcept { return *chosen_; }
  /// The same, with all that it needs.
  [[nodiscard]] reduction owned() const;

 private:
  struct made_to_order {
    made_to_order(const op_object& op, const datatype_object& type);

    std::optional<user_operation> bound;
    reduction result;
  };

  const reduction* chosen_;
  std::optional<made_to_order> made_;
};

/// For one-sided access: MPI_REPLACE and MPI_NO_OP are allowed, a user's operation is not.
reduction accumulation_of(MPI_Op op, const datatype_object& type);

}  // namespace onward::mpi
