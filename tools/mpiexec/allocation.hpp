#pragma once

#include "host_file.hpp"
#include "topology.hpp"

namespace onward::mpiexec {

/// The hosts of the batch system's allocation, or else this host with a slot for each such object.
host_list allocated_hosts(level slot);

}  // namespace onward::mpiexec
