#pragma once

#include <vector>

#include "system.hpp"

namespace onward::mpiexec {

/// The CPUs for each of a host's ranks, or nothing if they do not fit and so are best left unbound.
/// `groups` are the host's CPUs by the unit of binding: by core for an equal share.
std::vector<cpu_list> assign_cpus(const std::vector<cpu_list>& groups, const run_settings& settings,
                                  std::size_t ranks);

/// Binds the calling process. Returns false, with errno set, if the kernel refuses.
bool bind_to_cpus(const cpu_list& cpus) noexcept;

}  // namespace onward::mpiexec
