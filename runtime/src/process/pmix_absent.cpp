// Takes the place of pmix_launcher.cpp in a build that found no PMIx headers.
#include <stdexcept>

#include "process/protocols.hpp"

namespace onward::detail {

std::unique_ptr<launcher> connect_pmix() {
  throw std::runtime_error(
      "this job's launcher speaks PMIx, but Onward was built without pmix.h; install it (Debian: "
      "libpmix-dev) and rebuild, or start the job with Onward's mpiexec or srun --mpi=pmi2");
}

}  // namespace onward::detail
