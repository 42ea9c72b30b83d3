// A host's processors, as hwloc finds them.
#pragma once

#include <cstdint>
#include <tuple>

#include "text.hpp"

namespace onward::mpiexec {

/// CPUs by the kernel's numbers.
using cpu_list = std::vector<int>;

enum class level : std::uint8_t { thread, core, l1, l2, l3, numa, package, host };

struct topology {
  /// For each level, its objects in hwloc's logical order. None is empty: a host without such a
  /// cache has its cores or packages there.
  std::vector<std::vector<cpu_list>> levels;
  bool is_real = true;  // Not from HWLOC_SYNTHETIC or HWLOC_XMLFILE, and so fit to bind by.

  [[nodiscard]] const std::vector<cpu_list>& at(level depth) const {
    return levels.at(static_cast<std::size_t>(depth));
  }
  /// Without the CPUs that are not in `kept`, and the objects that this leaves empty.
  [[nodiscard]] topology restricted_to(const cpu_list& kept) const;

  auto fields() { return std::tie(levels, is_real); }
};

/// The part of this host that the process may use.
const topology& own_topology();

/// A made-up host, such as "pack:2 core:4 pu:2".
topology synthetic_topology(const std::string& description);

/// Binds the calling process. Returns false, with errno set, if the kernel refuses.
bool bind_to_cpus(const cpu_list& cpus);

/// "0-3,8".
std::string describe_cpus(const cpu_list& cpus);

}  // namespace onward::mpiexec
