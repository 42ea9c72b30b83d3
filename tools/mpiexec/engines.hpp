// The ways to start a command on another host. Each is used only to start that host's agent.
#pragma once

#include "options.hpp"

namespace onward::mpiexec {

/// An agent's first argument. Its host's number follows.
inline constexpr const char* agent_flag = "--agent";
/// Carries an agent's ticket, unless standard input does.
inline constexpr const char* ticket_variable = "MPIEXEC_ONWARD_TICKET";
/// The last resort, after an agent has exited with the status below.
inline constexpr const char* ticket_flag = "--ticket=";
inline constexpr int no_ticket_status = 66;

class engine {
 public:
  explicit engine(const options& job);

  /// A remote shell passes on standard input, and no variable.
  [[nodiscard]] bool is_remote_shell() const { return name_ == "ssh"; }
  /// Slurm passes on the environment, with what is particular to each host, such as its GPUs.
  [[nodiscard]] bool is_slurm() const { return name_ == "slurm"; }
  /// Whether one command can start the agents of several hosts.
  [[nodiscard]] bool starts_many() const { return is_slurm() && !job_.recovery; }

  /// Starts agents on `hosts`, which are numbered from `first`. Throws if the engine is missing.
  [[nodiscard]] words command(const words& hosts, int first) const;

 private:
  const options& job_;
  std::string name_;
};

}  // namespace onward::mpiexec
