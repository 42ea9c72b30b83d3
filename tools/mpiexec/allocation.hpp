#pragma once

#include "host_file.hpp"

namespace onward::mpiexec {

/// The hosts of the batch system's allocation, or else this host with a slot for each core.
host_list allocated_hosts();

}  // namespace onward::mpiexec
