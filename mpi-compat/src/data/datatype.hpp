#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include <onward/layout.hpp>
#include <onward/reduction.hpp>

#include "core/object.hpp"

namespace onward::mpi {

class datatype_object;

/// The call that made a datatype, in the form in which MPI_Type_get_contents returns it.
struct type_recipe {
  int combiner = MPI_COMBINER_NAMED;
  std::vector<int> integers{};
  std::vector<MPI_Aint> addresses{};
  std::vector<ref<datatype_object>> types{};
  std::vector<MPI_Count> large_counts{};
};

/// The predefined reductions of one scalar type, by reduce_op; empty where MPI has none.
using reduction_table = std::array<reduction, static_cast<std::size_t>(reduce_op::no_op) + 1>;
const reduction_table& reductions_on(scalar_type scalar);

/// How the external32 representation writes one number.
enum class number_kind : std::uint8_t { unsigned_bits, signed_integer, long_double };

/// All that a datatype's duplicate has in common with it.
struct type_map {
  layout shape;
  bool committed = false;
  /// What a predefined operation sees in it. Empty if it mixes types, or holds one that has no
  /// arithmetic.
  std::optional<scalar_type> scalar;

  /// The bound was set by a marker or by resizing, so it also binds every type made of this one.
  bool explicit_lower = false;
  bool explicit_upper = false;
  std::size_t alignment = 1;

  /// The type signature: each member is `count` times an older type. A basic type has none.
  struct member {
    ref<const datatype_object> type;
    std::size_t count;
  };
  std::vector<member> members;
  std::size_t basic_elements = 0;
  std::size_t external_size = 0;
  /// Whether some number in it has another size in external32.
  bool external_size_differs = false;

  /// A basic type is one number, or two if it is complex.
  number_kind number = number_kind::unsigned_bits;
  std::size_t numbers = 1;
};

class datatype_object final : public annotated, public type_map {
 public:
  using handle_type = MPI_Datatype;
  static constexpr handle_kind kind = handle_kind::datatype;

  explicit datatype_object(type_map map, type_recipe made_by = {})
      : type_map(std::move(map)), recipe(std::move(made_by)) {
    if (committed) commit();
    if (scalar) reductions = &reductions_on(*scalar);
  }

  ~datatype_object() override;

  void commit() noexcept {
    committed = true;
    const bool plain = shape.contiguous(INT32_MAX) && shape.true_lower_bound() == 0;
    if (plain && shape.size() <= UINT32_MAX) plain_size = shape.size();
  }

  /// The user never frees it.
  [[nodiscard]] bool permanent() const noexcept {
    return recipe.types.empty() && recipe.combiner != MPI_COMBINER_STRUCT;
  }

  /// Its size, if it is committed and any `int` count of it is just that many bytes; else 0.
  std::uint32_t plain_size = 0;
  /// Null if it has no scalar type.
  const reduction_table* reductions = nullptr;
  type_recipe recipe;
  /// The checker's number for its basic types, plus one; or 0 until that has met it.
  mutable std::atomic<std::uint32_t> checked_as = 0;
  // It has one handle at a time, which ends when both of these are 0. They need the critical
  // section.
  std::size_t handle_copies = 0;  ///< How often the user may still free it.
  std::size_t handle_loans = 0;   ///< Pending reductions that pass it to the user's function.
};

/// MPI_Init calls it.
void define_predefined_datatypes();

/// A handle for the user to free, unless the type is permanent.
MPI_Datatype share_type(datatype_object& type);
/// Undoes share_type(), and sets the handle to null.
void unshare_type(MPI_Datatype& handle);
/// While the result lives, the handle stays valid even if the user frees it.
ref<const counted> borrow_handle(MPI_Datatype handle);

[[gnu::always_inline]] inline datatype_object& type_of(MPI_Datatype handle) {
  return lookup<datatype_object>(handle);
}

/// What committed_type() and buffer_of() do about all but the usual arguments.
[[gnu::cold]] const datatype_object& unready_type(MPI_Datatype handle, MPI_Count count);
mutable_buffer any_buffer(const void* base, MPI_Count count, const datatype_object& type);

/// A datatype that is fit for communicating `count` elements.
[[gnu::always_inline]] inline const datatype_object& committed_type(MPI_Datatype handle,
                                                                    MPI_Count count = 1) {
  const auto* type =
      static_cast<datatype_object*>(directory_of(handle_kind::datatype).find(to_bits(handle)));
  return type != nullptr && type->committed ? *type : unready_type(handle, count);
}

/// `count` times `size`, which a wrong count must not be able to wrap around.
[[gnu::always_inline]] inline std::size_t bytes_in(MPI_Count count, std::size_t size) {
  std::ptrdiff_t bytes = 0;
  if (__builtin_mul_overflow(checked_count(count), size, &bytes)) {
    fail(MPI_ERR_COUNT, "the count times the datatype's size does not fit in 63 bits");
  }
  return bytes;
}

/// The checked form of a (buffer, count, datatype) triple. If the result has a shape, then `type`
/// must outlive its use: keep a ref to it.
[[gnu::always_inline]] inline mutable_buffer buffer_of(const void* base, MPI_Count count,
                                                       const datatype_object& type) {
  const bool is_address = base != nullptr && base != MPI_IN_PLACE;
  if (type.plain_size != 0 && count >= 0 && count <= INT32_MAX && is_address) [[likely]] {
    return {const_cast<void*>(base), static_cast<std::size_t>(count) * type.plain_size};
  }
  // It is copied member by member, so that callers can keep the result in registers.
  const mutable_buffer checked = any_buffer(base, count, type);
  return {checked.data, checked.size, checked.shape};
}

}  // namespace onward::mpi
