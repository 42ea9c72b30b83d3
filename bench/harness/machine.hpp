#pragma once

#include <string>
#include <utility>
#include <vector>

namespace onward::bench {

/// This host, and the settings that bear on speed.
std::vector<std::pair<std::string, std::string>> describe_machine();
/// The cores that this process may use.
int usable_cores();
bool has_rdma_device();
/// How many other threads want a core right now. The load average would still remember a build.
int competing_threads();

}  // namespace onward::bench
