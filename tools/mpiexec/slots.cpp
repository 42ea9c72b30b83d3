#include "slots.hpp"

#include <fmt/format.h>

#include "failure.hpp"
#include "system.hpp"

namespace onward::mpiexec {
namespace {

int slots_of(const host_entry& host, const program_request& part, const options& job) {
  const int wanted = part.ranks_per_host.value_or(job.ranks_per_host.value_or(host.slots));
  return std::min(wanted, host.max_slots);
}

}  // namespace

const host_list& lines_for(const program_request& part, const options& job,
                           const host_list& defaults) {
  const auto has_others = [&](const program_request& each) {
    return !each.host_files.empty() && each.host_files != part.host_files;
  };
  if (!part.host_files.empty() && std::ranges::any_of(job.programs, has_others)) {
    return part.listed_hosts;
  }
  return !job.hosts.empty() ? job.hosts : defaults;
}

host_list without_barred(host_list hosts, const options& job) {
  std::erase_if(hosts, [&](const host_entry& host) {
    return host.max_slots == 0 || (job.skip_this_host && is_this_host(host.name));
  });
  return hosts;
}

host_list hosts_for(const program_request& part, const options& job, const host_list& defaults) {
  const host_list listed = merge_repeats(lines_for(part, job, defaults));
  host_list hosts = part.hosts.empty() ? listed : merge_repeats(part.hosts);
  for (host_entry& host : hosts) {
    if (!part.hosts.empty() && !job.hosts.empty()) {
      const auto line = std::ranges::find(listed, host.name, &host_entry::name);
      if (line != listed.end()) {
        host = {host.name, host.bare ? line->slots : host.slots,
                std::min(host.max_slots, line->max_slots)};
      }
    }
    host.slots = slots_of(host, part, job);
  }
  return without_barred(hosts, job);
}

words cycle_through(const host_list& lines, const program_request& part, const options& job,
                    std::size_t count) {
  // Neighbouring lines for one host count as one, so -ppn applies to them together.
  host_list runs;
  for (const host_entry& line : lines) {
    if (runs.empty() || runs.back().name != line.name) {
      runs.push_back(line);
    } else {
      runs.back() = merge_repeats({runs.back(), line})[0];
    }
  }
  words hosts;
  for (std::size_t turn = 0; hosts.size() < count && !runs.empty(); ++turn) {
    const host_entry& host = runs[turn % runs.size()];
    hosts.insert(hosts.end(), std::max(slots_of(host, part, job), 1), host.name);
  }
  hosts.resize(std::min(hosts.size(), count));
  return hosts;
}

int free_slots(const host_list& hosts, host_loads& loads) {
  int total = 0;
  for (const host_entry& host : hosts) {
    total = std::min(total + std::max(host.slots - loads[host.name], 0), max_ranks + 1);
  }
  return total;
}

std::vector<std::size_t> choose_hosts(const host_list& hosts, const std::vector<int>& strides,
                                      int count, const options& job, host_loads& loads) {
  std::vector<std::size_t> chosen;
  const auto missing = [&] { return count - static_cast<int>(chosen.size()); };
  const auto fill = [&](int host_entry::*limit, bool singly) {
    for (bool progress = true; progress && missing() > 0;) {
      progress = false;
      for (std::size_t i = 0; i < hosts.size(); ++i) {
        int& load = loads[hosts[i].name];
        const int taken = std::min({hosts[i].*limit - load, singly ? 1 : strides[i], missing()});
        if (taken <= 0) continue;
        chosen.insert(chosen.end(), static_cast<std::size_t>(taken), i);
        load += taken;
        progress = true;
      }
    }
  };
  fill(&host_entry::slots, false);
  if (job.may_oversubscribe) fill(&host_entry::max_slots, true);
  if (missing() > 0) {
    throw failure(fmt::format(
        "{} ranks do not fit: {} leaves room for {}; ask for fewer, or add hosts", count,
        job.may_oversubscribe ? "max_slots" : "--nooversubscribe", chosen.size()));
  }
  return chosen;
}

int total_slots(const host_list& hosts) {
  host_loads none;
  return free_slots(hosts, none);
}

host_list usable_hosts(const options& job, const host_list& default_hosts) {
  host_list all = hosts_for({}, job, default_hosts);
  for (const program_request& part : job.programs) {
    for (const host_entry& host :
         part.hosts.empty() ? host_list{} : hosts_for(part, job, default_hosts)) {
      if (std::ranges::count(all, host.name, &host_entry::name) == 0) all.push_back(host);
    }
  }
  return all;
}

}  // namespace onward::mpiexec
