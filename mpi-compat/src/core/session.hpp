#pragma once

#include <onward/job.hpp>

namespace onward::mpi {

/// The job, or null outside the time between MPI_Init and MPI_Finalize.
inline constinit job* running_job = nullptr;
/// For messages. It is negative before MPI_Init, and stays after MPI_Finalize.
inline constinit int rank_in_job = -1;

/// Whether the job goes on after a rank has failed.
inline constinit bool outlives_ranks = false;

// What MPI_Init and MPI_Finalize ask of the other parts.
void define_predefined_communicators(const job& joined);
void define_predefined_errhandlers();
void define_environment_info();
int last_error_code();

}  // namespace onward::mpi
