#include "describe.hpp"

#include <algorithm>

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

std::optional<std::string> describe_port_shortage(const job_plan& plan, std::size_t ports) {
  if (ports == 0 || plan.hosts.size() < 2) return std::nullopt;
  std::vector<std::size_t> ranks(plan.hosts.size());
  for (const seat& each : plan.seats) ++ranks[each.host];
  const auto most = std::ranges::max_element(ranks);
  if (2 * *most <= ports) return std::nullopt;
  return fmt::format("the ranks on {} may need {} TCP ports, and the range has {}; widen it",
                     plan.hosts[most - ranks.begin()], 2 * *most, ports);
}

}  // namespace onward::mpiexec
