#pragma once

// The job behind the layer, which environment/lifecycle.cpp starts and ends.

#include <onward/job.hpp>

namespace onward::mpi {

/// The job, or null before MPI_Init or the first session, and once it has finished.
inline constinit job* running_job = nullptr;
/// For messages. It is negative before MPI_Init, and stays after MPI_Finalize.
inline constinit int rank_in_job = -1;

/// A session keeps the job running, and starts it if need be.
void enter_session();
void leave_session(call_site site);

/// Whether the job goes on after a rank has failed.
inline constinit bool outlives_ranks = false;

/// Whether the program includes <onward/mpi.hpp>.
inline constinit bool mixes_native_calls = false;

// What MPI_Init and MPI_Finalize ask of the other parts.
void define_predefined_communicators(const job& joined);
void define_predefined_errhandlers();
void define_environment_info();

}  // namespace onward::mpi
