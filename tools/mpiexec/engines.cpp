#include "engines.hpp"

#include <cstdlib>

#include "allocation.hpp"
#include "command.hpp"
#include "failure.hpp"
#include "system.hpp"

namespace onward::mpiexec {
namespace {

void append(words& to, const words& more) { to.insert(to.end(), more.begin(), more.end()); }

std::string find_on_path(const std::string& name) {
  if (name.find('/') != std::string::npos) return is_executable(name) ? name : "";
  const words found = find_executables(name, variable("PATH"));
  return found.empty() ? "" : found[0];
}

// Onward's own mpiexec goes by that name too.
std::string find_hydra(const options& job) {
  for (const std::string& path : find_executables("mpiexec.hydra", variable("PATH"))) {
    if (!holds_onward(path.substr(0, path.rfind('/')) + "/..")) return path;
  }
  throw failure((job.engine.empty() ? "the launcher " + quote(job.launcher) : "--engine hydra") +
                    " needs MPICH's own mpiexec.hydra on PATH; install it, or use --engine ssh",
                exit_status::not_found);
}

// Hydra is needed only for a way of its own, such as pbs.
std::string choose_engine(const options& job) {
  if (!job.engine.empty()) return job.engine;
  if (!job.remote_shell.empty()) return job.remote_shell.ends_with("srun") ? "slurm" : "ssh";
  const bool in_allocation = !slurm_node_list().empty();
  if (job.launcher == "slurm" ||
      (job.launcher.empty() && in_allocation && !find_on_path("srun").empty())) {
    return "slurm";
  }
  return job.launcher.empty() || is_one_of(job.launcher, "ssh rsh sge lsf fork") ? "ssh" : "hydra";
}

// Open MPI's form lists alternatives: "ssh -x : rsh", or "ssh:rsh".
words choose_shell(const options& job) {
  std::string choices = job.remote_shell;
  if (choices.find_first_of(" \t") == std::string::npos) choices = join(split(choices, ":"), " : ");
  if (choices.empty()) {
    const std::string qrsh = variable("SGE_ROOT") + "/bin/" + variable("ARC") + "/qrsh";
    const auto inside = [&](const char* system, const char* sign) {
      return job.launcher == system || (job.launcher.empty() && !variable(sign).empty());
    };
    choices = inside("sge", "PE_HOSTFILE") ? qrsh + " -inherit : qrsh -inherit : ssh -x"
              : inside("lsf", "LSB_JOBID") ? "blaunch : ssh -x"
              : job.launcher == "rsh"      ? "rsh"
                                           : "ssh -x";
  }
  words shell;
  for (const std::string& word : split(choices, " \t")) {
    if (word != ":") {
      shell.push_back(word);
    } else if (!shell.empty() && !find_on_path(shell[0]).empty()) {
      break;
    } else {
      shell.clear();
    }
  }
  if (shell.empty()) {
    throw failure(quote(choices) + " names no remote shell; give one, such as ssh");
  }
  append(shell, job.shell_arguments);
  append(shell, job.launcher_arguments);
  std::erase(shell, "--external-launcher");  // Slurm puts it in the environment, for srun.
  return shell;
}

std::string quote_for_shell(const std::string& word) {
  if (word.find_first_of(" \t\n'\"\\$`;&|<>()*?[]{}!#~") == std::string::npos) return word;
  std::string text = "'";
  for (const char c : word) text += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return text + '\'';
}

words slurm_command(const options& job, const words& hosts) {
  // The allocation's shape for tasks does not apply to agents.
  words command{"env", "--unset=SLURM_NTASKS_PER_NODE", "--unset=SLURM_DISTRIBUTION",
                "--unset=SLURM_CPU_BIND", "srun"};
  const std::string count = std::to_string(hosts.size());
  append(command, {"--nodes=" + count, "--ntasks=" + count, "--nodelist=" + join(hosts, ",")});
  append(command, {"--distribution=arbitrary", "--cpu-bind=none", "--whole", "--overlap"});
  append(command, {"--mpi=none", "--export=ALL", "--input=none"});
  command.emplace_back("--kill-on-bad-exit=1");  // An agent fails only if it cannot call back.
  append(command, job.srun_arguments);
  append(command, job.launcher_arguments);
  std::erase(command, "--external-launcher");  // --whole and --overlap do its work.
  return command;
}

words hydra_command(const options& job, const std::string& host) {
  words command{find_hydra(job), "-hosts", host, "-n", "1", "-genvall"};
  if (!job.launcher.empty()) append(command, {"-launcher", job.launcher});
  if (!job.remote_shell.empty() || !job.shell_arguments.empty() ||
      !job.launcher_arguments.empty()) {
    words shell = choose_shell(job);
    if (job.launcher.empty()) append(command, {"-launcher", "ssh"});
    append(command, {"-launcher-exec", find_on_path(shell[0])});
    shell.erase(shell.begin());
    if (!shell.empty()) {
      command.insert(command.begin(), {"env", "HYDRA_LAUNCHER_EXTRA_ARGS=" + join(shell, " ")});
    }
  }
  if (!job.interface.empty()) append(command, {"-iface", job.interface});
  return command;
}

words prrte_command(const options& job, const std::string& host) {
  words command{"prterun", "--allow-run-as-root", "--host", host, "-n", "1", "--bind-to", "none"};
  append(command, {"--prtemca", "plm_ssh_agent", join(choose_shell(job), " ")});
  if (!job.interface.empty()) append(command, {"--prtemca", "prte_if_include", job.interface});
  append(command, {"-x", ticket_variable});
  return command;
}

}  // namespace

engine::engine(const options& job) : job_(job), name_(choose_engine(job)) {}

words engine::command(const words& hosts, int first) const {
  const std::string& prefix = job_.settings.prefix;
  const std::string agent = (prefix.empty() ? own_prefix() : prefix) + "/bin/mpiexec";
  const auto require = [](const std::string& program, const char* cure) {
    if (!find_on_path(program).empty()) return;
    throw failure("starting ranks on other hosts needs " + program + " on PATH; " + cure,
                  exit_status::not_found);
  };
  words command;
  if (name_ == "ssh") {
    command = choose_shell(job_);
    require(command[0], "install it, or name another remote shell with -launcher-exec");
    command.push_back(hosts[0]);
    // The agent's own libraries may have come from a module.
    const std::string libraries = variable("LD_LIBRARY_PATH");
    if (!libraries.empty()) {
      append(command, {"env", quote_for_shell("LD_LIBRARY_PATH=" + libraries)});
    }
    command.push_back(quote_for_shell(agent));
  } else {
    if (name_ != "hydra") {
      require(name_ == "slurm" ? "srun" : "prterun", "install it, or use --engine ssh");
    }
    command = name_ == "slurm"   ? slurm_command(job_, hosts)
              : name_ == "hydra" ? hydra_command(job_, hosts[0])
                                 : prrte_command(job_, hosts[0]);
    command.push_back(agent);
  }
  append(command, {agent_flag, std::to_string(first)});
  if (name_ == "slurm") command.emplace_back("SLURM_PROCID");
  return command;
}

}  // namespace onward::mpiexec
