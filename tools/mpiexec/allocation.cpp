#include "allocation.hpp"

#include "failure.hpp"
#include "options.hpp"
#include "system.hpp"

namespace onward::mpiexec {
namespace {

host_list slurm_hosts() {
  const std::string nodes = variable("SLURM_JOB_NODELIST");
  // scontrol reads the same variable.
  const auto names =
      nodes.find('[') == std::string::npos ? nodes : output_of("scontrol show hostnames");
  if (!names) {
    throw failure("scontrol could not list the nodes " + quote(nodes) +
                  "; put Slurm's commands on PATH, or name the hosts with -host");
  }
  return parse_slurm_hosts(split(*names, ",\n"), variable("SLURM_TASKS_PER_NODE"));
}

}  // namespace

host_list allocated_hosts(level slot) {
  if (!variable("SLURM_JOB_NODELIST").empty()) return slurm_hosts();
  for (const char* name :
       {"PBS_NODEFILE", "LSB_DJOB_HOSTFILE", "COBALT_NODEFILE", "LOADL_HOSTFILE", "PE_HOSTFILE"}) {
    const std::string path = variable(name);
    if (path.empty()) continue;
    const auto parse =
        name == std::string_view("PE_HOSTFILE") ? parse_grid_engine_hosts : parse_host_file;
    return parse(read_users_file(path, std::string("host file in ") + name + ','), path);
  }
  return {{"localhost", static_cast<int>(own_topology().at(slot).size())}};
}

}  // namespace onward::mpiexec
