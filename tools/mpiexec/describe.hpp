// A placement and its hosts, as --dry-run, --display-map and --display-allocation print them.
#pragma once

#include "host_file.hpp"
#include "plan.hpp"

namespace onward::mpiexec {

std::string describe(const job_plan& plan, bool with_cpus = false);
std::string describe(const host_list& hosts);

}  // namespace onward::mpiexec
