// Decides all that happens to the jobs of one mpiexec: the first, and those that it spawns.
#pragma once

#include <set>

#include "console.hpp"
#include "host_pool.hpp"
#include "job.hpp"
#include "services.hpp"
#include "signal_queue.hpp"

namespace onward::mpiexec {

class supervisor {
 public:
  /// `default_hosts` serve the programs for which `job` names none.
  supervisor(const options& job, host_list default_hosts);

  /// Both run every job to its end, and return mpiexec's exit status.
  int run();
  /// The first job is this process's parent, which speaks PMI over `channel`.
  int serve_parent(unique_fd channel);

 private:
  /// A job that some hosts have yet to start.
  struct launch {
    std::optional<rank_id> parent;
    std::set<int> hosts;
  };

  int see_through();
  void step();
  void take_signals();
  void check_output();
  void time_out();

  std::vector<const topology*> survey(const words& names);
  void announce(const job_plan& plan);
  void start_job(const job_plan& plan, std::optional<rank_id> parent, const std::string& port);
  void spawn(rank_id parent, const service_request& request);
  void answer(rank_id to, const std::string& line);

  void take(int host, const reports::surveyed& news);
  void take(int host, const reports::job_started& news);
  void take(int host, const reports::output& news);
  void take(int host, const reports::progress& news);
  void take(int host, const reports::request& news);
  void take(int host, const reports::exit& news);
  void take(int host, const reports::fault& news);
  void take(int host, const reports::note& news);
  void take(int host, const reports::places& news);
  void take(int host, const reports::input_wanted& news);
  void take(int host, const reports::host_gone& news);

  [[nodiscard]] bool can_outlive(rank_id id) const;
  void on_death(rank_id id, const verdict& cause);
  void bury(rank_id id, int status);
  void review(int number);
  void fail(int status, const std::string& cause);
  void end_jobs(int status, int signal);

  [[nodiscard]] const rank_record& record(rank_id id) const;
  [[nodiscard]] std::string name(rank_id id) const;

  const options& options_;
  host_list default_hosts_;
  host_list hosts_;  // Where spawned jobs may run.
  signal_queue signals_;
  console console_;
  input_source input_;
  int input_host_ = 0;
  host_pool pool_;
  std::map<int, topology> topologies_;
  name_table names_;
  std::map<int, job_record> jobs_;
  std::map<int, launch> launches_;
  int next_job_ = 0;
  int universe_size_ = 1;
  bool output_held_ = false;

  int status_ = 0;
  int first_death_status_ = 0;  // It counts only if no rank survives.
  bool has_survivor_ = false;
  bool cut_short_ = false;
  bool by_abort_ = false;
  int signal_ = 0;  // What mpiexec itself was sent.
  clock::time_point signalled_at_;
  clock::time_point time_limit_ = never;
  int places_due_ = 0;                      // How many jobs have yet to say where their ranks are.
  clock::time_point places_limit_ = never;  // They are ended then, even if they have not.
  bool impatient_ = false;                  // The user wants an end, even if output is then lost.
};

}  // namespace onward::mpiexec
