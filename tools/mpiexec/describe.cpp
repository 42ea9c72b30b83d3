#include "describe.hpp"

#include <fmt/format.h>

#include "topology.hpp"

namespace onward::mpiexec {

std::string describe(const job_plan& plan, bool with_cpus) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < plan.seats.size(); first = ++last) {
    const seat& where = plan.seats[first];
    const auto is_alike = [&](const seat& next) {
      return next.program == where.program && next.host == where.host &&
             (!with_cpus || next.cpus == where.cpus);
    };
    while (last + 1 < plan.seats.size() && is_alike(plan.seats[last + 1])) ++last;
    const program& what = plan.programs[where.program];
    text += first == last ? "rank " : "ranks " + std::to_string(first) + '-';
    text += std::to_string(last) + " on " + plan.hosts[where.host] + ": ";
    for (const std::string& variable : what.variables) text += variable + ' ';
    text += join(what.arguments, " ");
    text += with_cpus && !where.cpus.empty() ? " (CPUs " + describe_cpus(where.cpus) + ")\n" : "\n";
  }
  return text;
}

std::string describe(const host_list& hosts) {
  std::string text;
  for (const host_entry& host : hosts) text += fmt::format("{} slots={}\n", host.name, host.slots);
  return text;
}

}  // namespace onward::mpiexec
