// What programs built for Open MPI link with, besides the functions.

#include <mpi.h>

#include <iterator>

#include "core/handle.hpp"
#include "traits.hpp"

#pragma GCC visibility push(default)
extern "C" {

// NOLINTBEGIN(bugprone-macro-parentheses)
#define ONWARD_STORAGE(size)         \
  struct onward_mpi_storage_##size { \
    alignas(32) char unused[size];   \
  }
ONWARD_STORAGE(256);
ONWARD_STORAGE(512);
ONWARD_STORAGE(1024);
ONWARD_STORAGE(1536);
ONWARD_STORAGE(2048);
#undef ONWARD_STORAGE

#define ONWARD_MPI_SYMBOL(name, size) onward_mpi_storage_##size name;
#include "symbols.h"
#undef ONWARD_MPI_SYMBOL

#define ONWARD_CALLBACKS(prefix, handle)                                        \
  int prefix##_NULL_COPY_FN(handle, int, void*, void*, void*, int* flag) {      \
    *flag = 0;                                                                  \
    return MPI_SUCCESS;                                                         \
  }                                                                             \
  int prefix##_DUP_FN(handle, int, void*, void* value, void* copy, int* flag) { \
    *static_cast<void**>(copy) = value;                                         \
    *flag = 1;                                                                  \
    return MPI_SUCCESS;                                                         \
  }                                                                             \
  int prefix##_NULL_DELETE_FN(handle, int, void*, void*) { return MPI_SUCCESS; }
// NOLINTEND(bugprone-macro-parentheses)
ONWARD_CALLBACKS(OMPI_C_MPI, MPI_Comm)
ONWARD_CALLBACKS(OMPI_C_MPI_COMM, MPI_Comm)
ONWARD_CALLBACKS(OMPI_C_MPI_TYPE, MPI_Datatype)
ONWARD_CALLBACKS(OMPI_C_MPI_WIN, MPI_Win)
#undef ONWARD_CALLBACKS

}  // extern "C"
#pragma GCC visibility pop

namespace onward::mpi::abi {
namespace {

/// A predefined handle's number is its place here.
const void* const numbered_objects[] = {
#define ONWARD_MPI_SYMBOL(name, size) &(name),
#include "symbols.h"
#undef ONWARD_MPI_SYMBOL
};

}  // namespace

int to_integer(std::uintptr_t handle) noexcept {
  if (dynamic_handle::is(handle)) return static_cast<int>(handle);
  for (std::size_t i = 0; i < std::size(numbered_objects); ++i) {
    if (to_bits(numbered_objects[i]) == handle) return static_cast<int>(i);
  }
  return -1;
}

std::uintptr_t from_integer(int number) noexcept {
  const auto index = static_cast<unsigned>(number);
  return index < std::size(numbered_objects) ? to_bits(numbered_objects[index]) : index;
}

}  // namespace onward::mpi::abi
