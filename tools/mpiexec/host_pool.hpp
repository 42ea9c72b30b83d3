// The supervisor's agents: one in this process, and one on each other host that has had a rank.
#pragma once

#include "agent.hpp"
#include "engines.hpp"
#include "link.hpp"

namespace onward::mpiexec {

/// Hosts are known by number. This one is 0.
class host_pool {
 public:
  host_pool(const options& job, const sigset_t& signal_mask);

  /// The hosts' numbers, after starting the agents that are missing. Orders may be sent at once.
  std::vector<int> reach(const words& names);
  [[nodiscard]] std::string name_of(int host) const;
  [[nodiscard]] bool is_lost(const std::string& name) const;
  agent& local_agent() { return local_; }

  void send(int host, const order& what);
  void broadcast(const order& what);

  void watch(poll_round& round);
  /// Call it on SIGCHLD.
  void reap();
  /// Each with its host's number. A host that fails reports host_gone too.
  std::vector<std::pair<int, report>> take_reports();

  /// Tells every agent to finish, and gives up those that have not called back yet.
  void finish(int signal);
  [[nodiscard]] bool is_done() const;

 private:
  struct remote_host {
    std::string name;
    std::optional<host_link> link{};
    std::vector<order> early_orders{};
    pid_t starter = 0;  // The engine's process.
    bool unresolved = false;
    bool lacks_input = false;
    clock::time_point first_tried = clock::now();
    clock::time_point remark_at = first_tried + std::chrono::seconds(30);  // On the delay.
    clock::time_point retry_at = never;
    bool gone = false;
  };

  void start_agents(int first, int count);
  void on_link(int number, host_link link);
  void on_starter_exit(int number, int wait_status);
  void drop(int number, const std::string& cause);

  const options& job_;
  engine engine_;
  process_tree processes_;
  agent local_;
  std::optional<bool> runs_ranks_itself_;
  std::map<std::string, int> numbers_;
  std::map<int, remote_host> remote_;
  std::optional<link_listener> listener_;
  std::vector<std::pair<int, report>> reports_;
  clock::time_point give_up_at_ = never;
  clock::time_point abandon_starters_at_ = never;
};

}  // namespace onward::mpiexec
