#pragma once

#include "host_file.hpp"
#include "topology.hpp"

namespace onward::mpiexec {

/// The hosts of the batch system's allocation, or else this host with a slot for each such object.
/// `ignored` are batch systems by Open MPI's names, or "all".
host_list allocated_hosts(level slot, const words& ignored, words& notes);

/// Empty outside an allocation of Slurm's.
std::string slurm_node_list();

}  // namespace onward::mpiexec
