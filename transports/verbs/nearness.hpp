#pragma once

#include <span>
#include <string>

#include "ports.hpp"

namespace onward::detail::verbs {

/// Which port a rank on these processors prefers: the one with which it shares the smallest part of
/// the host, such as a NUMA node or else a package. Ranks take equals in turn, and without hwloc
/// all are equal. `processors` is as in `options`.
std::size_t nearest_port(std::span<const port> ports, const std::string& processors, int rank);

}  // namespace onward::detail::verbs
