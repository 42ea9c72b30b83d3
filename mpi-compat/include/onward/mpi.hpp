#pragma once

#include <mpi.h>

#include <onward/job.hpp>

#ifndef ONWARD_MPI_LIBRARY
#error "This mpi.h belongs to another MPI library. Compile with Onward's mpicxx."
#endif

// For MPI programs that move to the native API one function at a time. Both functions throw
// onward::error before MPI_Init and after MPI_Finalize, and so does a wrong handle.

namespace onward::mpi {

/// The communicator behind `comm`. The two share one message space: a native receive can take
/// what MPI_Send sent, and the reverse. It stays valid after MPI_Comm_free, until MPI_Finalize.
ONWARD_API communicator native_communicator(MPI_Comm comm);

/// The job that MPI_Init joined. MPI_Finalize ends it.
ONWARD_API job& native_job();

/// Not for programs. As one is loaded, this tells MPI_Init that a native collective may have to
/// match either form of MPI's, so that the two forms must share one order.
ONWARD_API bool native_calls_expected() noexcept;
#ifndef ONWARD_INSIDE_MPI_LIBRARY
inline const bool native_header_included = native_calls_expected();
#endif

}  // namespace onward::mpi
