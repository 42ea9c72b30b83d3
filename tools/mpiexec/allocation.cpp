#include "allocation.hpp"

#include <cstdlib>

#include "failure.hpp"
#include "options.hpp"
#include "system.hpp"

namespace onward::mpiexec {
namespace {

host_list slurm_hosts() {
  const std::string nodes = slurm_node_list();
  ::setenv("SLURM_JOB_NODELIST", nodes.c_str(), 1);  // For scontrol.
  const auto names =
      nodes.find('[') == std::string::npos ? nodes : output_of("scontrol show hostnames");
  if (!names) {
    throw failure("scontrol could not list the nodes " + quote(nodes) +
                  "; put Slurm's commands on PATH, or name the hosts with -host");
  }
  // In a step on some of the nodes, such as a shell's, the counts of tasks are the step's.
  const std::string step = variable("SLURM_STEP_NODELIST");
  const bool in_part = !step.empty() && step != nodes;
  return parse_slurm_hosts(split(*names, ",\n"),
                           variable(in_part ? "SLURM_JOB_CPUS_PER_NODE" : "SLURM_TASKS_PER_NODE"));
}

// LSB_MCPU_HOSTS reads "a 4 b 4", and LSB_HOSTS names a host once for each slot.
host_list lsf_hosts() {
  const words counted = split(variable("LSB_MCPU_HOSTS"), " ");
  if (counted.empty()) return parse_host_option(variable("LSB_HOSTS"));
  std::string list;
  for (std::size_t i = 0; i != counted.size(); ++i) list += counted[i] + (i % 2 == 0 ? ':' : ',');
  return parse_host_option(list);
}

}  // namespace

std::string slurm_node_list() {
  const std::string nodes = variable("SLURM_JOB_NODELIST");
  return nodes.empty() ? variable("SLURM_NODELIST") : nodes;
}

host_list allocated_hosts(level slot, const words& ignored, words& notes) {
  const auto has = [&](const char* system, const char* name) {
    const auto names_it = [&](const std::string& each) { return each == system || each == "all"; };
    return std::ranges::none_of(ignored, names_it) && !variable(name).empty();
  };
  if (has("slurm", "SLURM_JOB_NODELIST") || has("slurm", "SLURM_NODELIST")) return slurm_hosts();
  const std::pair<const char*, const char*> files[] = {
      {"tm", "PBS_NODEFILE"},        {"lsf", "LSB_DJOB_HOSTFILE"},
      {"cobalt", "COBALT_NODEFILE"}, {"loadleveler", "LOADL_HOSTFILE"},
      {"oar", "OAR_NODEFILE"},       {"gridengine", "PE_HOSTFILE"}};
  for (const auto& [system, name] : files) {
    if (!has(system, name)) continue;
    const std::string path = variable(name);
    const auto parse =
        name == std::string_view("PE_HOSTFILE") ? parse_grid_engine_hosts : parse_host_file;
    return parse(read_users_file(path, std::string("host file in ") + name + ','), path);
  }
  if (has("lsf", "LSB_MCPU_HOSTS") || has("lsf", "LSB_HOSTS")) return lsf_hosts();

  const std::pair<const char*, const char*> signs[] = {
      {"slurm", "SLURM_JOB_ID"}, {"tm", "PBS_JOBID"}, {"lsf", "LSB_JOBID"}, {"flux", "FLUX_URI"}};
  for (const auto& [system, name] : signs) {
    if (!has(system, name)) continue;
    notes.push_back(std::string(name) + " is set, but no list of hosts, so all ranks run here; " +
                    "name the hosts with -hostfile");
  }
  return {{"localhost", static_cast<int>(own_topology().at(slot).size())}};
}

}  // namespace onward::mpiexec
