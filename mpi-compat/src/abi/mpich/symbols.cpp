// What programs built for MPICH link with, besides the functions.

#include <mpi.h>

namespace {
int unweighted_mark;
int empty_weights_mark;
int all_handles_mark;
}  // namespace

extern "C" {

int* const MPI_UNWEIGHTED = &unweighted_mark;
int* const MPI_WEIGHTS_EMPTY = &empty_weights_mark;

MPI_T_pvar_handle const MPI_T_PVAR_ALL_HANDLES =
    reinterpret_cast<MPI_T_pvar_handle>(&all_handles_mark);

int MPIR_Dup_fn(int /*object*/, int /*key*/, void* /*extra_state*/, void* value, void* copy,
                int* flag) {
  *static_cast<void**>(copy) = value;
  *flag = 1;
  return MPI_SUCCESS;
}

}  // extern "C"
