#include "engines.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <cstdlib>

#include "command.hpp"
#include "failure.hpp"
#include "signal_queue.hpp"
#include "system.hpp"

namespace onward::mpiexec {
namespace {

constexpr const char* input_variable = "MPIEXEC_ONWARD_INPUT";

bool in_slurm_allocation() { return !variable("SLURM_JOB_NODELIST").empty(); }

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

void append(words& to, const words& more) { to.insert(to.end(), more.begin(), more.end()); }

// Hydra has no flow control for input: it ends the job once a pipe is full. So an agent on this
// host opens the input itself, from a descriptor that Hydra holds without knowing.
void keep_input_from_hydra() {
  struct stat info {};
  if (::fstat(STDIN_FILENO, &info) != 0 || !(S_ISFIFO(info.st_mode) || S_ISREG(info.st_mode))) {
    return;
  }
  const int kept = checked(::dup(STDIN_FILENO), "keep standard input");
  const std::string path = real_path("/proc/self") + "/fd/" + std::to_string(kept);
  if (::access(path.c_str(), R_OK) != 0) return;
  ::setenv(input_variable, (path + ':' + std::to_string(::lseek(kept, 0, SEEK_CUR))).c_str(), 1);
  const unique_fd nothing(::open("/dev/null", O_RDONLY));
  ::dup2(nothing.get(), STDIN_FILENO);
}

// Each of these asks for one unbound agent on each host, ranked in the order of the plan.

words slurm_arguments(const options& /*job*/, const job_plan& plan) {
  // The allocation's shape for tasks does not apply to agents.
  for (const char* name : {"SLURM_NTASKS_PER_NODE", "SLURM_DISTRIBUTION", "SLURM_CPU_BIND"}) {
    ::unsetenv(name);
  }
  return {"--mpi=pmi2",
          "--ntasks=" + std::to_string(plan.hosts.size()),
          "--nodelist=" + join(plan.hosts, ","),
          "--distribution=arbitrary",
          "--cpu-bind=none",
          "--whole",
          "--overlap",
          "--export=ALL",
          "--input=0",
          "--kill-on-bad-exit=0",  // Killed agents would hide the job's own status.
          "--wait=10",             // Agents exit together, unless one has crashed.
          "--quit-on-interrupt"};
}

words hydra_arguments(const options& job, const job_plan& plan) {
  if (is_this_host(plan.hosts[0])) keep_input_from_hydra();
  words arguments{"-hosts", join(plan.hosts, ","), "-ppn", "1", "-genvall"};
  words shell = split(job.remote_shell.substr(0, job.remote_shell.find(" : ")), " ");
  if (!job.launcher.empty() || !shell.empty()) {
    append(arguments, {"-launcher", job.launcher.empty() ? "ssh" : job.launcher});
  }
  if (!shell.empty()) {
    const words found = find_executables(shell[0], variable("PATH"));
    append(arguments, {"-launcher-exec", found.empty() ? shell[0] : found[0]});
    shell.erase(shell.begin());
    if (!shell.empty()) ::setenv("HYDRA_LAUNCHER_EXTRA_ARGS", join(shell, " ").c_str(), 1);
  }
  if (!job.interface.empty()) append(arguments, {"-iface", job.interface});
  append(arguments, {"-n", std::to_string(plan.hosts.size())});
  return arguments;
}

words prrte_arguments(const options& job, const job_plan& plan) {
  words arguments{"--allow-run-as-root", "--host", join(plan.hosts, ",")};
  append(arguments, {"--map-by", "seq", "--bind-to", "none"});
  const std::string shell = job.remote_shell.empty() ? job.launcher : job.remote_shell;
  if (!shell.empty()) append(arguments, {"--prtemca", "plm_ssh_agent", shell});
  if (!job.interface.empty()) append(arguments, {"--prtemca", "prte_if_include", job.interface});
  // Only names: values must stay off command lines, which every user can read.
  for (char** each = environ; *each != nullptr; ++each) {
    const std::string name(*each, std::strcspn(*each, "="));
    if (name.find('%') == std::string::npos && !name.starts_with("PMI") && name != "HOSTNAME") {
      append(arguments, {"-x", name});
    }
  }
  append(arguments, {"-n", std::to_string(plan.hosts.size())});
  return arguments;
}

struct engine_kind {
  std::string_view name;
  const char* executable;
  words (*arguments)(const options&, const job_plan&);
};

constexpr engine_kind engine_kinds[] = {
    {"slurm", "srun", slurm_arguments},
    {"hydra", "mpiexec.hydra", hydra_arguments},
    {"prrte", "prterun", prrte_arguments},
};

words engine_command(const options& job, const job_plan& plan) {
  const std::string prefix = plan.settings.prefix.empty() ? own_prefix() : plan.settings.prefix;
  const bool prefers_slurm = in_slurm_allocation() && job.remote_shell.empty() &&
                             (job.launcher.empty() || job.launcher == "slurm");
  for (const engine_kind& kind : engine_kinds) {
    if (job.engine.empty() ? kind.name == "slurm" && !prefers_slurm : kind.name != job.engine) {
      continue;
    }
    words command = find_executables(kind.executable, variable("PATH"));
    if (!command.empty()) {
      command.resize(1);
      append(command, kind.arguments(job, plan));
      append(command, {prefix + "/bin/mpiexec", agent_flag, std::string(kind.name)});
      return command;
    }
    if (!job.engine.empty()) {
      throw failure("--engine " + job.engine + " needs " + kind.executable + " on PATH",
                    exit_status::not_found);
    }
  }
  throw failure(
      "starting ranks on other hosts needs Hydra (mpiexec.hydra, in the package mpich) or PRRTE "
      "(prterun, in Open MPI 5) on PATH, or a Slurm allocation; install one on every host",
      exit_status::not_found);
}

void check_engines_can_carry(const job_plan& plan, const std::string& encoded) {
  for (const std::string& host : plan.hosts) {
    if (host.find(':') != std::string::npos) {
      throw failure("the engines take no IPv6 address as a host; give " + host + " a name");
    }
  }
  const int reader = plan.settings.stdin_rank;
  if (reader > 0 && plan.seats[reader].host != 0) {
    throw failure("standard input reaches only rank 0's host, " + plan.hosts[0] +
                  "; give --stdin a rank there");
  }
  constexpr std::size_t longest_variable = 127 << 10;  // The kernel's limit, less the name.
  if (encoded.size() > longest_variable) {
    throw failure("the job's hosts, arguments and placement take more than 127 KiB to describe; " +
                  std::string("shorten them, drop --map-by node, or start the ranks with srun"));
  }
}

}  // namespace

host_list allocated_hosts() {
  if (in_slurm_allocation()) return slurm_hosts();
  for (const char* name : {"PBS_NODEFILE", "LSB_DJOB_HOSTFILE"}) {
    if (!variable(name).empty()) return read_host_file(variable(name));
  }
  return {{"localhost", static_cast<int>(cpu_groups(binding_unit::core).size())}};
}

void hand_to_engine(const options& job, const job_plan& plan) {
  const std::string encoded = encode_plan(plan);
  check_engines_can_carry(plan, encoded);
  ::setenv(plan_variable, encoded.c_str(), 1);

  const words command = engine_command(job, plan);
  ::execv(command[0].c_str(), c_strings(command).data());
  throw failure("cannot run " + command[0] + ": " + std::strerror(errno),
                exit_status::cannot_execute);
}

bool bypass_hydra_input(bool is_first_host) {
  const words source = split(variable(input_variable), ":");
  ::unsetenv(input_variable);
  if (!is_first_host || source.size() != 2) return false;
  // Without O_NONBLOCK, opening a named pipe would wait for a writer that may have gone.
  const unique_fd input(
      checked(::open(source[0].c_str(), O_RDONLY | O_NONBLOCK), "open mpiexec's standard input"));
  ::fcntl(input.get(), F_SETFL, 0);
  ::lseek(input.get(), std::stoll(source[1]), SEEK_SET);
  ::dup2(input.get(), STDIN_FILENO);
  return true;
}

bool signal_slurm_agents() {
  const std::string command = "scancel --ctld --signal=" + std::to_string(stand_down_signal) +
                              " \"$SLURM_JOB_ID.$SLURM_STEP_ID\" 2>/dev/null";
  return std::system(command.c_str()) == 0;
}

}  // namespace onward::mpiexec
