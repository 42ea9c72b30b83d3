#pragma once

#include <vector>

#include <onward/communicator.hpp>

#include "host_check.hpp"

namespace onward::tool {

// Every rank calls both. Rank 0 gets the findings of all, and the others none. They throw
// onward::error if a rank cannot be reached.

/// Sends checked messages between hosts, and between two ranks of each.
std::vector<finding> check_paths(const communicator& world);

/// What is wrong on each host; `own` is this rank's examination of its own.
std::vector<finding> gather_faults(const communicator& world, const std::vector<finding>& own);

}  // namespace onward::tool
