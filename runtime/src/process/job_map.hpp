#pragma once

#include <array>
#include <cstddef>
#include <string>

#include "support/shared_list.hpp"

namespace onward::detail {

/// Known to the job's ranks alone: they learn it through the launcher.
using job_secret = std::array<std::byte, 32>;

/// The job that the launcher started this process in. It never changes, so any thread may read it.
/// Ranks are on one host if they share a kernel, a network namespace and a name.
struct job_map {
  int rank = 0;
  int size = 1;
  job_secret secret{};
  // The ranks of one process, as in the simulator, share these two.
  shared_list<int> host_of = {};  // For each rank. Hosts are in the order of their first ranks.
  shared_list<std::string> host_names = {};
  bool crowded = false;       // This host's ranks outnumber the cores that they may use.
  bool rationed = false;      // What limits those is a quota of processor time.
  bool second_order = false;  // Every rank has set job_options::second_order.
};

}  // namespace onward::detail
