// The processes of a job on one host: the ranks, and all that they start.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <csignal>
#include <optional>
#include <vector>

#include "system.hpp"

namespace onward::mpiexec {

/// How long processes have between a signal that ends the job and SIGKILL.
inline constexpr int grace_seconds = 3;

struct spawn_request {
  std::string path;
  words arguments;
  words environment;
  std::string directory;
  cpu_list cpus;
  unique_fd input;
  unique_fd output;
  unique_fd errors;
  unique_fd pmi;  // Keeps its number.
};

struct exited_process {
  pid_t pid;
  int wait_status;
};

/// Leaves no survivors. Ranks share a process group, orphans are adopted, and a guard process ends
/// the job if mpiexec itself is killed.
class process_tree {
 public:
  /// Raises the limit on descriptors as far as `ranks` need. Ranks get `signal_mask`.
  process_tree(std::size_t ranks, const sigset_t& signal_mask);
  process_tree(const process_tree&) = delete;
  process_tree& operator=(const process_tree&) = delete;
  ~process_tree();

  pid_t spawn(const spawn_request& request);

  /// Waits until every rank has reached its program, and throws for the first that could not.
  void confirm_spawns();

  /// Signals each process once, also those that have left the process group.
  void signal(int number) const;

  std::optional<exited_process> reap();
  [[nodiscard]] bool is_empty() const;

  /// Whether a process has begun to exit, which its peers may notice before its parent does.
  static bool is_exiting(pid_t pid);

 private:
  struct member {
    pid_t pid;
    pid_t group;
  };
  [[nodiscard]] std::vector<member> descendants() const;
  [[noreturn]] void become_rank(const spawn_request& request, char** arguments,
                                char** environment) const;

  sigset_t signal_mask_;
  rlimit descriptor_limit_{};
  std::vector<pid_t> inherited_;  // Children from before exec, such as the shell's >(tee log).
  pid_t guard_ = 0;               // It leads the ranks' process group.
  unique_fd guard_line_;
  pipe_ends spawn_errors_;
};

}  // namespace onward::mpiexec
