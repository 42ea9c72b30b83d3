// The bridge to the native API, which <onward/mpi.hpp> declares.

#include <cstdio>
#include <utility>

#include <onward/collectives.hpp>
#include <onward/detail/check.hpp>
#define ONWARD_INSIDE_MPI_LIBRARY
#include <onward/mpi.hpp>

#include "core/comm.hpp"
#include "core/entry.hpp"
#include "core/lifecycle.hpp"

namespace onward::mpi {

communicator native_communicator(MPI_Comm comm) try {
  detail::check::stop_comparing("the program also communicates through the native interface");
  return comm_of(comm).native;
} catch (const failure& what) {
  throw error(errc::invalid_argument, "native_communicator", error::no_peer, what.what());
}

bool native_calls_expected() noexcept {
  const bool late = !std::exchange(mixes_native_calls, true) && running_job != nullptr;
  if (late && detail::second_order_of(running_job->world()) != running_job->world()) {
    std::fputs(
        "onward: native code was loaded after MPI_Init, so its collectives match only MPI's "
        "blocking ones; set ONWARD_ONE_ORDER=1 to have them match the nonblocking ones too\n",
        stderr);
  }
  return true;
}

job& native_job() try { return the_job(); } catch (const failure& what) {
  throw error(errc::invalid_argument, "native_job", error::no_peer, what.what());
}

}  // namespace onward::mpi
