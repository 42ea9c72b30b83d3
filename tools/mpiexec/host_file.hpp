// Lists of hosts, in the dialects of Open MPI, Hydra and Slurm. The parsers make no system calls.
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

/// One entry for each host, in order of first mention: repeats add their slots.
using host_list = std::vector<host_entry>;

/// Throws a failure that starts with "`file_name`:LINE:".
host_list parse_host_file(std::string_view contents, std::string_view file_name);

/// Parses "a,b:4,[::1]:2".
host_list parse_host_option(std::string_view text);

/// Pairs host names with counts in the form of SLURM_TASKS_PER_NODE, such as "4(x2),1".
host_list parse_slurm_hosts(const words& names, std::string_view tasks_per_node);

/// `hosts` with repeats folded into their first mention.
host_list merge_repeats(const host_list& hosts);

}  // namespace onward::mpiexec
