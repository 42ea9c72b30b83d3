#pragma once

#include <mpi.h>

#include <array>

#include "core/language.hpp"
#include "core/object.hpp"

namespace onward::mpi::fortran {

/// Stands as the extra state of a generalised request or a data representation, whose C callbacks
/// are the static functions here. Each is named after its argument, and calls Fortran's.
class callback_bridge {
 public:
  /// The callbacks are in the order of the call's arguments.
  callback_bridge(procedure first, procedure second, procedure third, MPI_Aint* extra) noexcept
      : callbacks_{first, second, third}, variable_(extra), value_(*extra) {}

  static int query_fn(void* self, MPI_Status* status);
  /// Deletes the bridge. A data representation's lasts for ever.
  static int free_fn(void* self);
  static int cancel_fn(void* self, int complete);

  template <class Count>
  static int read_conversion_fn(void* memory, MPI_Datatype type, Count count, void* file,
                                MPI_Offset position, void* self) {
    return of(self).convert(0, memory, type, &count, file, position);
  }
  template <class Count>
  static int write_conversion_fn(void* memory, MPI_Datatype type, Count count, void* file,
                                 MPI_Offset position, void* self) {
    return of(self).convert(1, memory, type, &count, file, position);
  }
  static int dtype_file_extent_fn(MPI_Datatype type, MPI_Aint* extent, void* self);

 private:
  static callback_bridge& of(void* self) noexcept { return *static_cast<callback_bridge*>(self); }
  int convert(std::size_t which, void* memory, MPI_Datatype type, void* count, void* file,
              MPI_Offset position);

  template <class... Pointers>
  int call(std::size_t which, Pointers... arguments) const {
    int code = MPI_SUCCESS;
    call_procedure(callbacks_[which], arguments..., &code);
    return code;
  }

  std::array<procedure, 3> callbacks_;
  /// Other MPI libraries give a request's callbacks the program's own variable, and programs
  /// count in it.
  MPI_Aint* variable_;
  MPI_Aint value_;
};

/// Whether it is MPI_CONVERSION_FN_NULL.
bool is_absent(procedure callback) noexcept;

template <class Function>
Function* unless_absent(procedure callback, Function* bridge) noexcept {
  return is_absent(callback) ? nullptr : bridge;
}

}  // namespace onward::mpi::fortran
