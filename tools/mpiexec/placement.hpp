#pragma once

#include "options.hpp"

namespace onward::mpiexec {

/// Gives every rank a host. `default_hosts` serve the programs for which `job` names none.
job_plan place_ranks(const options& job, const host_list& default_hosts);

/// The placement as --dry-run prints it.
std::string describe(const job_plan& plan);

}  // namespace onward::mpiexec
