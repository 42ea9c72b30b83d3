// Lists of hosts, in the dialects of Open MPI, Hydra, Slurm and Grid Engine.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "text.hpp"

namespace onward::mpiexec {

struct host_entry {
  std::string name;  // In lower case; an IPv6 address has no brackets.
  int slots = 1;
  int max_slots = max_ranks;
  bool bare = false;  // An option named it once and gave no count, so a host file's may apply.

  bool operator==(const host_entry&) const = default;
};

using host_list = std::vector<host_entry>;

// A file's failures start with "`file_name`:LINE:".

/// An entry for each line. `default_slots` are for a line that gives no count.
host_list parse_host_lines(std::string_view contents, std::string_view file_name,
                           int default_slots);
/// An entry for each host, in order of first mention: repeats add their slots.
host_list parse_host_file(std::string_view contents, std::string_view file_name);
/// The same from PE_HOSTFILE, whose lines read "node1 4 all.q@node1 UNDEFINED".
host_list parse_grid_engine_hosts(std::string_view contents, std::string_view file_name);

/// Throws unless `name` is a host's name or address, perhaps after "user@".
std::string canonical_host(std::string_view name);

/// An entry for each item of "a,b:4,[::1]:2".
host_list parse_host_option(std::string_view text);

/// Pairs host names with counts in the form of SLURM_TASKS_PER_NODE, such as "4(x2),1".
host_list parse_slurm_hosts(const words& names, std::string_view tasks_per_node);

/// `hosts` with repeats folded into their first mention.
host_list merge_repeats(const host_list& hosts);

}  // namespace onward::mpiexec
