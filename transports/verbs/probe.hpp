#pragma once

#include <string>
#include <vector>

namespace onward::detail {

/// What `onward doctor` prints about RDMA on this host. Both lists are empty if there is none.
struct verbs_report {
  std::vector<std::string> facts;     // One line for each port, GID and limit.
  std::vector<std::string> problems;  // Each with its cure.
  bool usable = false;
};

/// Opens the port that a job would, with the current settings, and closes it again.
verbs_report probe_verbs();

}  // namespace onward::detail
