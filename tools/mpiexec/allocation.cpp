#include "allocation.hpp"

#include <cstdio>

#include "failure.hpp"
#include "options.hpp"
#include "system.hpp"

namespace onward::mpiexec {
namespace {

host_list slurm_hosts() {
  const std::string nodes = variable("SLURM_JOB_NODELIST");
  std::string names = nodes;
  if (nodes.find('[') != std::string::npos) {
    FILE* scontrol = ::popen("scontrol show hostnames", "re");  // It reads the same variable.
    names = scontrol != nullptr ? read_all(::fileno(scontrol)).value_or("") : "";
    if (scontrol == nullptr || ::pclose(scontrol) != 0) {
      throw failure("scontrol could not list the nodes " + quote(nodes) +
                    "; put Slurm's commands on PATH, or name the hosts with -host");
    }
  }
  return parse_slurm_hosts(split(names, ",\n"), variable("SLURM_TASKS_PER_NODE"));
}

}  // namespace

host_list allocated_hosts() {
  if (!variable("SLURM_JOB_NODELIST").empty()) return slurm_hosts();
  for (const char* name : {"PBS_NODEFILE", "LSB_DJOB_HOSTFILE"}) {
    if (!variable(name).empty()) return read_host_file(variable(name));
  }
  return {{"localhost", static_cast<int>(cpu_groups(binding_unit::core).size())}};
}

}  // namespace onward::mpiexec
