#include "binding.hpp"

#include <sched.h>

#include <array>

namespace onward::mpiexec {

std::vector<cpu_list> assign_cpus(const std::vector<cpu_list>& groups, const run_settings& settings,
                                  std::size_t ranks) {
  const binding_unit unit = settings.bind_to;
  const bool shareable = unit == binding_unit::numa || unit == binding_unit::package;
  const auto width = static_cast<std::size_t>(settings.units_per_rank);
  if (unit == binding_unit::none || (!shareable && ranks * width > groups.size())) return {};

  std::vector<cpu_list> assigned(ranks);
  for (std::size_t rank = 0; rank < ranks; ++rank) {
    // By default the ranks divide all cores among them: none competes with another, and spare
    // cores go to each rank's helper thread and to the program's own threads.
    const bool spread = shareable || unit == binding_unit::share;
    const std::size_t first = spread ? rank * groups.size() / ranks : rank * width;
    const std::size_t count = unit == binding_unit::share ? groups.size() / ranks
                              : shareable                 ? 1
                                                          : width;
    for (std::size_t i = first; i < first + count; ++i) {
      assigned[rank].insert(assigned[rank].end(), groups[i].begin(), groups[i].end());
    }
    std::ranges::sort(assigned[rank]);
  }
  return assigned;
}

bool bind_to_cpus(const cpu_list& cpus) noexcept {
  std::array<cpu_set_t, 8> mask{};
  for (const int cpu : cpus) CPU_SET_S(cpu, sizeof mask, mask.data());
  return ::sched_setaffinity(0, sizeof mask, mask.data()) == 0;
}

}  // namespace onward::mpiexec
