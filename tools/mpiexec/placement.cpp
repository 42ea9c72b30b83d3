#include "placement.hpp"

#include <map>

#include "failure.hpp"

namespace onward::mpiexec {
namespace {

// -host picks from the host file, whose counts apply unless it gives its own.
host_list hosts_for(const program_request& part, const options& job, const host_list& defaults) {
  host_list hosts = !part.hosts.empty() ? part.hosts : !job.hosts.empty() ? job.hosts : defaults;
  for (host_entry& host : hosts) {
    if (!part.hosts.empty()) {
      const auto listed = std::ranges::find(job.hosts, host.name, &host_entry::name);
      if (listed != job.hosts.end()) {
        host = {host.name, host.bare ? listed->slots : host.slots, listed->max_slots};
      }
    }
    host.slots = std::min(job.ranks_per_host.value_or(host.slots), host.max_slots);
  }
  return hosts;
}

int free_slots(const host_list& hosts, host_loads& loads) {
  int total = 0;
  for (const host_entry& host : hosts) {
    total = std::min(total + std::max(host.slots - loads[host.name], 0), max_ranks + 1);
  }
  return total;
}

// The index in `hosts` of each of `count` new ranks. Slots are filled first; then the hosts take
// one more each, in turn.
std::vector<std::size_t> choose_hosts(const host_list& hosts, int count, const options& job,
                                      host_loads& loads) {
  std::vector<std::size_t> chosen;
  const auto missing = [&] { return count - static_cast<int>(chosen.size()); };
  const auto fill = [&](int host_entry::*limit, int at_a_time) {
    for (bool progress = true; progress && missing() > 0;) {
      progress = false;
      for (std::size_t i = 0; i < hosts.size(); ++i) {
        int& load = loads[hosts[i].name];
        const int taken = std::min({hosts[i].*limit - load, at_a_time, missing()});
        if (taken <= 0) continue;
        chosen.insert(chosen.end(), static_cast<std::size_t>(taken), i);
        load += taken;
        progress = true;
      }
    }
  };
  fill(&host_entry::slots, job.deal_by_host ? 1 : max_ranks);
  if (job.may_oversubscribe) fill(&host_entry::max_slots, 1);
  if (missing() > 0) {
    throw failure(
        std::to_string(count) +
        " ranks do not fit: " + (job.may_oversubscribe ? "max_slots" : "--nooversubscribe") +
        " leaves room for " + std::to_string(chosen.size()) + "; ask for fewer, or add hosts");
  }
  // Neighbouring ranks talk the most, so keep them on one host.
  if (!job.deal_by_host) std::ranges::sort(chosen);
  return chosen;
}

}  // namespace

int total_slots(const host_list& hosts) {
  host_loads none;
  return free_slots(hosts, none);
}

host_list usable_hosts(const options& job, const host_list& default_hosts) {
  host_list all = hosts_for({}, job, default_hosts);
  for (const program_request& part : job.programs) {
    for (const host_entry& host : hosts_for(part, job, default_hosts)) {
      if (std::ranges::count(all, host.name, &host_entry::name) == 0) all.push_back(host);
    }
  }
  return all;
}

job_plan place_ranks(const options& job, const host_list& default_hosts, host_loads loads) {
  job_plan plan;
  plan.settings = job.settings;
  std::map<std::string, int> host_numbers;
  for (const program_request& part : job.programs) {
    const host_list hosts = hosts_for(part, job, default_hosts);
    // Of several programs, only the last may take all the slots that are left.
    const bool fills = &part == &job.programs.back() || !part.hosts.empty();
    const int count = part.ranks.value_or(fills ? std::max(free_slots(hosts, loads), 1) : 1);
    if (count > max_ranks - static_cast<int>(plan.seats.size())) {
      throw failure("a job has at most " + std::to_string(max_ranks) + " ranks; check the counts");
    }
    for (const std::size_t i : choose_hosts(hosts, count, job, loads)) {
      const auto [number, is_new] = host_numbers.emplace(hosts[i].name, plan.hosts.size());
      if (is_new) plan.hosts.push_back(hosts[i].name);
      plan.seats.push_back({static_cast<int>(plan.programs.size()), number->second});
    }
    words& variables = plan.programs.emplace_back(part.what).variables;
    variables.insert(variables.begin(), job.variables.begin(), job.variables.end());
  }
  if (plan.settings.stdin_rank >= static_cast<int>(plan.seats.size())) {
    throw failure("--stdin names rank " + std::to_string(plan.settings.stdin_rank) +
                  ", but the last rank is " + std::to_string(plan.seats.size() - 1));
  }
  return plan;
}

std::string describe(const job_plan& plan) {
  std::string text;
  for (std::size_t first = 0, last = 0; first < plan.seats.size(); first = ++last) {
    const seat where = plan.seats[first];
    while (last + 1 < plan.seats.size() && plan.seats[last + 1] == where) ++last;
    const program& what = plan.programs[where.program];
    text += first == last ? "rank " : "ranks " + std::to_string(first) + '-';
    text += std::to_string(last) + " on " + plan.hosts[where.host] + ": ";
    for (const std::string& variable : what.variables) text += variable + ' ';
    text += join(what.arguments, " ") + '\n';
  }
  return text;
}

}  // namespace onward::mpiexec
