// Which hosts a program may use, and how their slots are filled.
#pragma once

#include <map>

#include "options.hpp"

namespace onward::mpiexec {

/// How many ranks each host has.
using host_loads = std::map<std::string, int>;

/// The lines of the host file, or of the allocation, that apply to `part`.
const host_list& lines_for(const program_request& part, const options& job,
                           const host_list& defaults);

/// Without the hosts that are to run no rank.
host_list without_barred(host_list hosts, const options& job);

/// Each host once. -host picks from the host file, whose counts apply unless it gives its own.
host_list hosts_for(const program_request& part, const options& job, const host_list& defaults);

/// All the hosts that `job` may use, and so may spawn on.
host_list usable_hosts(const options& job, const host_list& default_hosts);

int total_slots(const host_list& hosts);
int free_slots(const host_list& hosts, host_loads& loads);

/// The index in `hosts` of each of `count` new ranks. Slots are filled first, by `strides` at a
/// time; then the hosts take one more each, in turn.
std::vector<std::size_t> choose_hosts(const host_list& hosts, const std::vector<int>& strides,
                                      int count, const options& job, host_loads& loads);

/// The hosts of the first `count` ranks, as Hydra deals them out.
words cycle_through(const host_list& lines, const program_request& part, const options& job,
                    std::size_t count);

}  // namespace onward::mpiexec
