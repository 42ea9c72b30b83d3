// The processes of a job on one host: the ranks, and all that they start.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <csignal>
#include <optional>
#include <vector>

#include "system.hpp"
#include "topology.hpp"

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

/// A command that is not part of the job, such as ssh. Its output goes to standard error.
struct helper_request {
  words arguments;
  std::string variable;  // NAME=VALUE, or empty.
  std::string input;     // At most what a pipe holds.
  bool in_foreground;
};

struct exited_process {
  pid_t pid;
  int wait_status;
};

/// Leaves no survivors. Ranks share a process group, orphans are adopted, and a guard process ends
/// the job if mpiexec itself is killed.
class process_tree {
 public:
  /// Children get `signal_mask`.
  explicit process_tree(const sigset_t& signal_mask);
  process_tree(const process_tree&) = delete;
  process_tree& operator=(const process_tree&) = delete;
  ~process_tree();

  pid_t start_helper(const helper_request& request);

  /// Begins a batch of spawns, after which `ranks` will be running. Throws if they cannot.
  void prepare_spawns(std::size_t ranks);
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
  std::vector<pid_t> bystanders_;  // Helpers, and children from before exec, such as >(tee log).
  pid_t guard_ = 0;                // It leads the ranks' process group.
  unique_fd guard_line_;
  pipe_ends spawn_errors_;
};

}  // namespace onward::mpiexec
