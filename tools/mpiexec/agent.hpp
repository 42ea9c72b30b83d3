// Runs one host's ranks. It obeys the supervisor and reports to it, and decides nothing.
#pragma once

#include <deque>
#include <map>

#include "command.hpp"
#include "input.hpp"
#include "messages.hpp"
#include "output.hpp"
#include "pmi_channel.hpp"
#include "process_tree.hpp"

namespace onward::mpiexec {

class agent {
 public:
  /// With `shares_input`, this process's standard input is the user's.
  agent(process_tree& processes, bool shares_input)
      : processes_(processes), shares_input_(shares_input) {}

  /// Serves this process's parent, over `channel`, as the one rank of job 0.
  void adopt_parent(unique_fd channel, job_facts facts);

  void obey(const order& what);
  /// With `congested`, it takes no more output in this round.
  void watch(poll_round& round, bool congested);
  void on_exit(const exited_process& exited);

  /// The last is host_gone.
  std::vector<report> take_reports() { return std::exchange(reports_, {}); }
  [[nodiscard]] bool is_done() const { return done_; }

 private:
  struct rank_process {
    rank_id id;
    std::size_t index;  // Among its job's ranks here.
    output_stream out;
    output_stream err;
    pmi_channel pmi{};
    pid_t pid = 0;                // 0 once it has been reaped.
    unique_fd wrapped_program{};  // Readable once the MPI program behind a wrapper has exited.
    clock::time_point give_up_at = never;
    bool on_order = false;

    void drain_output() {
      out.drain();
      err.drain();
    }
  };
  struct local_job {
    pmi_server server;
    std::deque<rank_process> ranks{};
  };

  static void take(const orders::settle_in& what);
  void take(const orders::survey& /*what*/) {
    reports_.emplace_back(reports::surveyed{own_topology()});
  }
  void take(const orders::start_job& what);
  void take(const orders::cancel_job& what);
  void take(const orders::release_barrier& what);
  void take(const orders::answer& what);
  void take(const orders::feed_input& what) { input_.feed(what.bytes); }
  void take(const orders::hold_output& what) { output_held_ = what.held; }
  void take(const orders::pass_signal& what) { processes_.signal(what.number); }
  void take(const orders::show_stacks& what);
  void take(const orders::find_places& what);
  void take(const orders::finish& what);

  local_job& add_job(const orders::start_job& what);
  void start_ranks(local_job& job, const orders::start_job& what);
  unique_fd open_input(int rank, const run_settings& settings);
  void watch_rank(poll_round& round, local_job& job, rank_process& self);
  bool serve(local_job& job, rank_process& self);
  void serve_last_requests(local_job& job, rank_process& self);
  void on_parent_gone();
  void signal_all(int number);
  void escalate();
  [[nodiscard]] std::size_t running() const;

  process_tree& processes_;
  bool shares_input_;
  std::map<int, local_job> jobs_;
  std::vector<report> reports_;
  input_feed input_;
  bool output_held_ = false;
  pid_t parent_ = 0;  // If it was adopted, and has not gone.

  bool finishing_ = false;
  bool done_ = false;
  clock::time_point escalate_at_ = never;
  clock::time_point kill_at_ = never;
};

/// The main function of an agent on another host, which takes its orders over a link.
int run_remote_agent(const words& arguments);

}  // namespace onward::mpiexec
