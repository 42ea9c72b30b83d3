// What programs built for Open MPI link with, besides the functions.

#include <mpi.h>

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
