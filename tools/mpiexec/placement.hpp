// Gives every rank a host, a number and its CPUs.
#pragma once

#include <functional>

#include "slots.hpp"

namespace onward::mpiexec {

/// Finds out the topologies of these hosts, all at once. They outlive the placement. Two names of
/// one host get the same object.
using surveyor = std::function<std::vector<const topology*>(const words& hosts)>;

/// Asks no host, and takes all to be like `each`.
surveyor assume_topology(const topology& each);

/// The layout of one program, with all that it inherits.
layout layout_of(const options& job, const program_request& part);

/// `default_hosts` serve the programs for which `job` names none.
job_plan place_ranks(const options& job, const host_list& default_hosts, const surveyor& survey,
                     host_loads loads = {});

}  // namespace onward::mpiexec
