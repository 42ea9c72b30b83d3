// What passes between the supervisor, which decides, and each host's agent, which runs the ranks.
#pragma once

#include <variant>

#include "plan.hpp"
#include "pmi_server.hpp"

namespace onward::mpiexec {

/// Job 0 is the command line's. Spawned jobs follow.
struct rank_id {
  int job = 0;
  int rank = 0;

  bool operator==(const rank_id&) const = default;
  auto fields() { return std::tie(job, rank); }
};

namespace orders {

/// Makes a remote agent's environment and working directory those of mpiexec.
struct settle_in {
  words environment;
  std::string directory;
  auto fields() { return std::tie(environment, directory); }
};

struct survey {
  static auto fields() { return std::tie(); }
};

struct local_rank {
  int rank = 0;
  int program = 0;
  cpu_list cpus;
  auto fields() { return std::tie(rank, program, cpus); }
};

struct start_job {
  int job = 0;
  job_facts facts;
  run_settings settings;
  std::vector<program> programs;
  std::vector<local_rank> ranks;
  int terminal_rows = -1;  // Of mpiexec's standard output; negative if that is no terminal.
  int terminal_columns = 0;
  auto fields() {
    return std::tie(job, facts, settings, programs, ranks, terminal_rows, terminal_columns);
  }
};

/// Kills a job that another host could not start.
struct cancel_job {
  int job = 0;
  auto fields() { return std::tie(job); }
};

struct release_barrier {
  int job = 0;
  std::string values;
  auto fields() { return std::tie(job, values); }
};

struct answer {
  rank_id to;
  std::string line;
  auto fields() { return std::tie(to, line); }
};

struct feed_input {
  std::string bytes;  // Empty at the end.
  auto fields() { return std::tie(bytes); }
};

struct hold_output {
  bool held = false;
  auto fields() { return std::tie(held); }
};

struct pass_signal {
  int number = 0;
  auto fields() { return std::tie(number); }
};

struct show_stacks {
  static auto fields() { return std::tie(); }
};

/// Asks this rank where all the ranks of its job are. The answer is `places`.
struct find_places {
  rank_id through;
  auto fields() { return std::tie(through); }
};

/// The agent ends all its processes, starting with this signal. With 0, they get a moment first.
struct finish {
  int signal = 0;
  auto fields() { return std::tie(signal); }
};

}  // namespace orders

using order =
    std::variant<orders::settle_in, orders::survey, orders::start_job, orders::cancel_job,
                 orders::release_barrier, orders::answer, orders::feed_input, orders::hold_output,
                 orders::pass_signal, orders::show_stacks, orders::find_places, orders::finish>;

namespace reports {

struct surveyed {
  topology host;
  auto fields() { return std::tie(host); }
};

struct job_started {
  int job = 0;
  int status = 0;  // If not 0, `cause` says why it could not be.
  std::string cause;
  auto fields() { return std::tie(job, status, cause); }
};

struct output {
  rank_id from;
  bool errors = false;
  std::string text;
  auto fields() { return std::tie(from, errors, text); }
};

struct progress {
  rank_id from;
  rank_stage stage = rank_stage::outside;
  bool past_start_up = false;
  std::string values;  // What the host's ranks have put since its last report.
  auto fields() { return std::tie(from, stage, past_start_up, values); }
};

/// A PMI line that only the supervisor can act on.
struct request {
  rank_id from;
  std::string line;
  auto fields() { return std::tie(from, line); }
};

struct exit {
  rank_id from;
  int wait_status = 0;
  bool on_order = false;  // It had not begun to exit when the agent was told to finish.
  std::string hint;
  auto fields() { return std::tie(from, wait_status, on_order, hint); }
};

/// The rank is of no more use, although its process may live.
struct fault {
  rank_id from;
  std::string what;  // Follows the rank's name.
  auto fields() { return std::tie(from, what); }
};

struct note {
  std::string text;
  auto fields() { return std::tie(text); }
};

struct places {
  std::string text;  // Empty if the job does not say.
  auto fields() { return std::tie(text); }
};

struct input_wanted {
  static auto fields() { return std::tie(); }
};

/// A host's last report. There is a cause unless its agent was told to finish, and did.
struct host_gone {
  std::string cause;
  auto fields() { return std::tie(cause); }
};

}  // namespace reports

using report =
    std::variant<reports::surveyed, reports::job_started, reports::output, reports::progress,
                 reports::request, reports::exit, reports::fault, reports::note, reports::places,
                 reports::input_wanted, reports::host_gone>;

}  // namespace onward::mpiexec
