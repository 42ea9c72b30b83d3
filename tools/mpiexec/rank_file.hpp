// Open MPI's rank files, whose lines read "rank 0=node2 slot=1:0-3".
#pragma once

#include "text.hpp"

namespace onward::mpiexec {

/// Cores by their logical numbers, within a package or, if that is negative, within the host.
struct core_range {
  int package = -1;
  std::vector<int> cores;  // All of them, if empty.

  bool operator==(const core_range&) const = default;
};

struct rank_line {
  std::string host;              // Or "+n3" for the fourth of the job's hosts.
  std::vector<core_range> slot;  // Empty to leave the rank unbound.

  bool operator==(const rank_line&) const = default;
};

/// By rank. Throws a failure that starts with "`file_name`:".
std::vector<rank_line> parse_rank_file(std::string_view contents, std::string_view file_name);

}  // namespace onward::mpiexec
