// Jobs across hosts. An existing launcher, the engine, starts one copy of mpiexec on each host, as
// an agent that runs that host's ranks just as it would a local job.
#pragma once

#include "options.hpp"

namespace onward::mpiexec {

/// An agent's arguments are this flag and its engine's name. The variable carries its plan.
inline constexpr const char* agent_flag = "--agent";
inline constexpr const char* plan_variable = "MPIEXEC_ONWARD_PLAN";

/// The hosts of the batch system's allocation, or else this host with a slot for each core.
host_list allocated_hosts();

/// Replaces this process with an engine that starts the agents.
[[noreturn]] void hand_to_engine(const options& job, const job_plan& plan);

/// In an agent under Hydra: makes standard input the user's own, if that is on this host.
/// Returns false if input comes through Hydra.
bool bypass_hydra_input(bool is_first_host);

/// Under Slurm, sends stand_down_signal to every agent. An abort would have Slurm kill them, and
/// srun would then report that in place of the job's own status.
bool signal_slurm_agents();

}  // namespace onward::mpiexec
