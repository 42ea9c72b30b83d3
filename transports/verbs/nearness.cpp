#include "nearness.hpp"

#include <algorithm>

#include "support/surroundings.hpp"

namespace onward::detail::verbs {

std::size_t nearest_port(std::span<const port> ports, const std::string& processors, int rank) {
  if (ports.size() == 1) return 0;
  const surroundings here(processors);
  std::vector<int> distances;
  distances.reserve(ports.size());
  for (const port& each : ports) {
    distances.push_back(here.distance_to(each.bus_directory + "/local_cpus"));
  }
  std::vector<std::size_t> nearest;
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (distances[i] == std::ranges::min(distances)) nearest.push_back(i);
  }
  return nearest[static_cast<std::size_t>(rank) % nearest.size()];
}

}  // namespace onward::detail::verbs
