// What would depend on the order of the options is left until all are known.
#include <fnmatch.h>

#include <set>

#include <fmt/format.h>

#include "option_table.hpp"

namespace onward::mpiexec {
namespace {

// Whether the slots decide how many ranks there are.
bool counts_on_slots(const options& job) {
  const program_request& last = job.programs.back();
  const mapping::way by = last.shape.map.value_or(job.default_shape.map.value_or(mapping{})).by;
  return !last.ranks && !job.ranks_per_host && job.rank_file.empty() &&
         by != mapping::way::pattern && by != mapping::way::sequence;
}

host_list read_host_lines(options& job, const std::string& path) {
  const std::string& text = contents_of(job, path, "host file");
  host_list lines = parse_host_lines(text, path, job.default_slots.value_or(1));
  const bool one_line_each = merge_repeats(lines).size() == lines.size();
  if (job.open_mpi_hosts && !job.default_slots && !job.programs.empty() && counts_on_slots(job) &&
      one_line_each && parse_host_lines(text, path, 0) != lines) {
    job.notes.push_back("a host without a count in " + path +
                        " has one slot, and not one for each core as in Open MPI; add slots=N");
  }
  return lines;
}

void settle_hosts(options& job) {
  if (job.one_rank_for_each && !job.default_shape.map) {
    job.default_shape.map = {mapping::way::pattern, *job.one_rank_for_each, 1};
  }
  std::set<std::string> seen;
  for (program_request& part : job.programs) {
    for (const std::string& path : part.host_files) {
      const host_list lines = read_host_lines(job, path);
      part.listed_hosts.insert(part.listed_hosts.end(), lines.begin(), lines.end());
      if (seen.insert(path).second) job.hosts.insert(job.hosts.end(), lines.begin(), lines.end());
    }
  }
  for (const program_request& part : job.programs) {
    for (const host_entry& host : merge_repeats(part.hosts)) {
      if (!seen.empty() && std::ranges::count(job.hosts, host.name, &host_entry::name) == 0) {
        job.notes.push_back(host.name + " is not in the host file, and is used all the same");
      }
    }
  }
  if (job.hosts.empty() && !job.default_host_file.empty()) {
    job.hosts = read_host_lines(job, job.default_host_file);
  }
}

void settle_exports(options& job) {
  if (!job.exported) return;
  if (!job.held_back_by.empty() && job.programs.size() > 1) {
    job.notes.push_back(job.held_back_by + " holds for all programs; give one more with -env");
  }
  for (const std::string& assignment : job.environment) {
    const std::string name = assignment.substr(0, assignment.find('='));
    for (const std::string& pattern : job.exported_patterns) {
      if (::fnmatch(pattern.c_str(), name.c_str(), 0) == 0) job.exported->push_back(name);
    }
  }
}

}  // namespace

void settle(options& job) {
  // To Open MPI, -n 0 is no count. Beside other programs, it may as well mean to leave one out.
  for (program_request& part : job.programs) {
    if (part.ranks != 0) continue;
    if (job.programs.size() > 1) {
      throw failure("-n 0 is for a job of one program; give " + quote(part.what.arguments[0]) +
                    " a count, or leave it out");
    }
    part.ranks.reset();
  }
  settle_hosts(job);
  settle_exports(job);
  for (program_request& part : job.programs) {
    if (part.what.directory.empty()) part.what.directory = job.defaults.directory;
    if (part.what.search_path.empty()) part.what.search_path = job.defaults.search_path;
  }
  if (job.first_port) {
    const int last = std::min(*job.first_port + job.port_count.value_or(65535) - 1, 65535);
    job.port_ranges.push_back(fmt::format("{}-{}", *job.first_port, last));
  }
  if (!job.port_ranges.empty()) {
    job.variables.insert(job.variables.begin(), "ONWARD_TCP_PORTS=" + join(job.port_ranges, ","));
  }
  if (job.recovery) job.variables.emplace_back("ONWARD_RECOVERY=1");
}

}  // namespace onward::mpiexec
