// A placement and its hosts, as --dry-run, --display-map and --display-allocation print them.
#pragma once

#include <optional>

#include "host_file.hpp"
#include "plan.hpp"

namespace onward::mpiexec {

std::string describe(const job_plan& plan, bool with_cpus = false);
std::string describe(const host_list& hosts);

/// A warning if `ports`, the size of ONWARD_TCP_PORTS, is too small for a job across hosts. It is
/// no error, since a rank that uses no TCP, or no MPI, needs fewer.
std::optional<std::string> describe_port_shortage(const job_plan& plan, std::size_t ports);

}  // namespace onward::mpiexec
