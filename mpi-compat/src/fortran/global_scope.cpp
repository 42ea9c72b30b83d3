// Every Fortran library defines the sentinels itself, and the loader binds it to the first copy in
// its scope. If a program has opened Onward privately, as Python does, a Fortran library that it
// opens later would use its own copy, which Onward would take for an ordinary variable. So Onward
// joins the global scope, which comes first for all.

#include <dlfcn.h>
#include <mpi.h>

namespace onward::mpi::fortran {
namespace {

[[gnu::constructor]] void join_global_scope() {
  Dl_info self{};
  Dl_info owner{};
  // If Onward came with a Fortran library, it is already bound to that one's copy.
  if (dladdr(reinterpret_cast<void*>(join_global_scope), &self) != 0 &&
      dladdr(MPI_F_STATUS_IGNORE, &owner) != 0 && owner.dli_fbase == self.dli_fbase) {
    dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
  }
}

}  // namespace
}  // namespace onward::mpi::fortran
