#pragma once

#include "core/language.hpp"
#include "data/datatype.hpp"

namespace onward::mpi {

/// Bridges the runtime's out = left op right on packed elements, and the user's
/// inout = in op inout on elements that are laid out as the datatype says.
struct user_operation {
  /// A reduction::function, whose context is one of these.
  static void combine(const void* self, const void* left, const void* right, void* out,
                      std::size_t count);
  void call(void* in, void* inout, std::size_t count) const;

  MPI_User_function* function;
  MPI_User_function_c* wide_function;
  MPI_Datatype type;
  layout shape;
  std::size_t alignment;
  calling_convention convention;

 private:
  void call_once(void* in, void* inout, MPI_Count count) const;
  [[nodiscard]] void* base_of(const void* packed) const {
    return detail::displace(packed, -shape.true_lower_bound());
  }
  [[nodiscard]] bool is_aligned(const void* packed) const {
    return (to_bits(packed) & (alignment - 1)) == 0;
  }
  void combine_in_scratch(const void* left, const void* right, void* out, std::size_t count) const;
};

}  // namespace onward::mpi
