#pragma once

#include <map>

#include "options.hpp"

namespace onward::mpiexec {

/// How many ranks each host has.
using host_loads = std::map<std::string, int>;

int total_slots(const host_list& hosts);

/// All the hosts that `job` may use, and so may spawn on.
host_list usable_hosts(const options& job, const host_list& default_hosts);

/// Gives every rank a host. `default_hosts` serve the programs for which `job` names none.
job_plan place_ranks(const options& job, const host_list& default_hosts, host_loads loads = {});

/// The placement as --dry-run prints it.
std::string describe(const job_plan& plan);

}  // namespace onward::mpiexec
