#pragma once

#include <sys/types.h>

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "control/control_socket.hpp"
#include "diagnosis/snapshot.hpp"

namespace onward::tool {

struct running_job {
  /// The kernel keeps no more of a program's name.
  static constexpr std::size_t longest_program = 15;

  std::string name;
  std::string program;
  std::map<int, pid_t> local_ranks;
};

/// This user's jobs that have a rank on this host, in this network namespace.
std::vector<running_job> find_running_jobs();

/// Has one of the job's ranks here collect the state of all. None if no rank here answers.
std::optional<detail::diagnosis::job_status> query(const running_job& job,
                                                   detail::control::detail_level wanted);

}  // namespace onward::tool
