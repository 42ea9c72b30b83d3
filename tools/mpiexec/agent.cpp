#include "agent.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <fmt/format.h>

#include "failure.hpp"

namespace onward::mpiexec {

using namespace std::chrono_literals;

void agent::obey(const order& what) {
  std::visit([this](const auto& one) { this->take(one); }, what);
}

void agent::take(const orders::settle_in& what) {
  for (const std::string& text : what.environment) {
    const std::size_t equals = text.find('=');
    ::setenv(text.substr(0, equals).c_str(), text.c_str() + equals + 1, 1);
  }
  // As under other launchers, a host that lacks the directory stays where its shell began.
  if (::chdir(what.directory.c_str()) != 0) ::setenv("PWD", real_path(".").c_str(), 1);
}

agent::local_job& agent::add_job(const orders::start_job& what) {
  std::vector<int> programs;
  programs.reserve(what.ranks.size());
  for (const orders::local_rank& each : what.ranks) programs.push_back(each.program);
  local_job& job = jobs_.emplace(what.job, local_job{{what.facts, programs}}).first->second;

  // An unfinished line may be a prompt, so it cannot be held for ever.
  const bool alone = what.facts.size == 1 && !what.facts.spawned;
  const auto patience = alone ? 0ms : what.terminal_rows >= 0 ? 100ms : 5000ms;
  for (const orders::local_rank& each : what.ranks) {
    const rank_id id{what.job, each.rank};
    const auto stream = [&](bool errors) {
      return output_stream(patience, [this, id, errors](std::string text) {
        reports_.emplace_back(reports::output{id, errors, std::move(text)});
      });
    };
    job.ranks.push_back({id, job.ranks.size(), stream(false), stream(true)});
  }
  return job;
}

void agent::adopt_parent(unique_fd channel, job_facts facts) {
  orders::start_job what;
  what.facts = std::move(facts);
  what.ranks.emplace_back();
  add_job(what).ranks[0].pmi.attach(std::move(channel));
  parent_ = ::getppid();
}

void agent::take(const orders::start_job& what) {
  try {
    start_ranks(add_job(what), what);
    reports_.emplace_back(reports::job_started{what.job, 0, ""});
  } catch (const failure& cause) {
    reports_.emplace_back(reports::job_started{what.job, cause.status(), cause.what()});
  }
}

void agent::start_ranks(local_job& job, const orders::start_job& what) {
  const run_settings& settings = what.settings;
  std::map<int, rank_command> commands;
  for (const orders::local_rank& each : what.ranks) {
    commands.try_emplace(each.program, what.programs.at(each.program), settings);
  }
  processes_.prepare_spawns(running() + what.ranks.size());

  for (rank_process& self : job.ranks) {
    const int number = what.ranks[self.index].program;
    const rank_command& command = commands.at(number);
    const cpu_list& cpus = what.ranks[self.index].cpus;
    unique_fd pmi = self.pmi.open();
    const rank_identity who{self.id.rank, what.facts.size, static_cast<int>(self.index),
                            static_cast<int>(what.ranks.size())};
    self.pid = processes_.spawn({
        .path = command.path(),
        .arguments = what.programs[number].arguments,
        .environment = command.environment(who, pmi.get(), self.pmi.door_name()),
        .directory = what.programs[number].directory,
        .cpus = cpus.empty() || own_topology().is_real ? cpus : cpu_list{},
        .input = open_input(self.id.rank, settings),
        .output = self.out.open(what.terminal_rows, what.terminal_columns),
        .errors = self.err.open(),
        .pmi = std::move(pmi),
    });
  }
  processes_.confirm_spawns();
}

// A terminal is relayed, because the ranks are not in its foreground process group.
unique_fd agent::open_input(int rank, const run_settings& settings) {
  if (rank != settings.stdin_rank) return open_null();
  if (!shares_input_ || ::isatty(STDIN_FILENO) != 0) return input_.open();
  return unique_fd(checked(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "pass on standard input"));
}

void agent::take(const orders::cancel_job& what) {
  const auto job = jobs_.find(what.job);
  if (job == jobs_.end()) return;
  for (const rank_process& each : job->second.ranks) {
    if (each.pid != 0) ::kill(each.pid, SIGKILL);
  }
  jobs_.erase(job);
}

void agent::take(const orders::release_barrier& what) {
  const auto found = jobs_.find(what.job);
  if (found == jobs_.end()) return;
  local_job& job = found->second;
  job.server.merge(what.values);
  for (const rank_process& each : job.ranks) each.pmi.send(job.server.release(each.index));
}

void agent::take(const orders::answer& what) {
  const auto job = jobs_.find(what.to.job);
  if (job == jobs_.end()) return;
  for (const rank_process& each : job->second.ranks) {
    if (each.id == what.to) each.pmi.send(what.line);
  }
}

void agent::watch(poll_round& round, bool congested) {
  if (done_) return;
  std::erase_if(jobs_, [](const auto& job) {
    return std::ranges::all_of(job.second.ranks, [](const rank_process& each) {
      return each.pid == 0 && !each.pmi.is_open() && !each.out.is_open() && !each.err.is_open();
    });
  });
  if (round.reached(escalate_at_)) escalate();
  if (done_ || (finishing_ && parent_ == 0 && running() == 0 && processes_.is_empty())) {
    for (auto& [number, job] : jobs_) {
      for (rank_process& each : job.ranks) each.drain_output();
    }
    jobs_.clear();
    done_ = true;
    reports_.emplace_back(reports::host_gone{});
  }
  for (auto& [number, job] : jobs_) {
    for (rank_process& each : job.ranks) {
      if (!output_held_ && !congested) {
        each.out.watch(round);
        each.err.watch(round);
      }
      watch_rank(round, job, each);
    }
  }
  if (input_.watch(round)) reports_.emplace_back(reports::input_wanted{});
  if (!reports_.empty()) round.wake_by(clock::now());
}

void agent::watch_rank(poll_round& round, local_job& job, rank_process& self) {
  const bool is_parent = parent_ != 0 && self.id.job == 0;
  round.watch(self.pmi.descriptor(), POLLIN, [&, is_parent, this] {
    serve(job, self);
    if (is_parent && !self.pmi.is_open()) on_parent_gone();
  });
  round.watch(self.pmi.door(), POLLIN, [&, this] {
    serve_last_requests(job, self);
    self.pmi.answer_door(!is_in_mpi(job.server.state_of(self.index).at));
  });
  // The wrapper gets a moment to exit too, with a status that says more.
  round.watch(self.wrapped_program.get(), POLLIN, [&, is_parent, this] {
    self.wrapped_program.reset();
    serve_last_requests(job, self);
    if (is_parent) return on_parent_gone();
    if (is_in_mpi(job.server.state_of(self.index).at)) self.give_up_at = clock::now() + 1s;
  });
  if (round.reached(self.give_up_at)) {
    reports_.emplace_back(
        reports::fault{self.id, "ran a program that ended without calling MPI_Finalize"});
  }
}

void agent::on_parent_gone() {
  if (std::exchange(parent_, 0) == 0) return;
  if (is_in_mpi(jobs_.at(0).server.state_of(0).at)) {
    reports_.emplace_back(reports::fault{{}, "ended without calling MPI_Finalize"});
  }
  reports_.emplace_back(reports::exit{{}, 0, true, ""});
}

// Returns true if there may be more to read.
bool agent::serve(local_job& job, rank_process& self) {
  if (!self.pmi.receive()) return false;
  try {
    while (const auto line = self.pmi.next_request()) {
      const pmi_server::client_state before = job.server.state_of(self.index);
      const pmi_server::response response = job.server.handle(self.index, *line);
      const pmi_server::client_state now = job.server.state_of(self.index);
      if (now != before) {
        reports_.emplace_back(
            reports::progress{self.id, now.at, now.past_start_up, job.server.take_new_values()});
      }
      if (is_in_mpi(now.at) != is_in_mpi(before.at)) {
        self.wrapped_program = is_in_mpi(now.at) ? self.pmi.watch_writer(self.pid) : unique_fd();
      }
      if (response.for_supervisor) {
        self.drain_output();
        reports_.emplace_back(reports::request{self.id, *line});
      }
      if (!self.pmi.send(response.reply)) throw std::runtime_error("it does not read replies");
    }
  } catch (const std::runtime_error& cause) {
    self.drain_output();
    reports_.emplace_back(
        reports::fault{self.id, std::string("broke the PMI protocol: ") + cause.what()});
    self.pmi.close();
  }
  return true;
}

void agent::serve_last_requests(local_job& job, rank_process& self) {
  for (int reads = 0; reads < 64 && serve(job, self); ++reads) {
  }
}

void agent::on_exit(const exited_process& exited) {
  for (auto& [number, job] : jobs_) {
    const auto found = std::ranges::find(job.ranks, exited.pid, &rank_process::pid);
    if (found == job.ranks.end()) continue;
    rank_process& self = *found;
    self.pid = 0;
    serve_last_requests(job, self);
    self.drain_output();
    self.pmi.close();
    self.wrapped_program.reset();
    self.give_up_at = never;
    const int status = exited.wait_status;
    const bool by_loader = WIFEXITED(status) && WEXITSTATUS(status) == exit_status::not_found;
    reports_.emplace_back(reports::exit{self.id, status, self.on_order,
                                        by_loader ? explain_loader_error(self.err.tail()) : ""});
  }
}

void agent::take(const orders::show_stacks& /*what*/) {
  for (const auto& [number, job] : jobs_) {
    for (const rank_process& each : job.ranks) {
      if (each.pid == 0) continue;
      const auto stacks = output_of(fmt::format(
          "env --default-signal --unset=DEBUGINFOD_URLS timeout --signal=KILL 20 gdb --nx --batch "
          "--pid={} --ex='thread apply all backtrace' 2>&1 </dev/null",
          each.wrapped_program ? each.pmi.writer() : each.pid));
      reports_.emplace_back(reports::note{
          fmt::format("the stacks of rank {} on {}{}", each.id.rank, this_host(),
                      stacks ? ":\n" + stacks->substr(0, stacks->find_last_not_of('\n') + 1)
                             : " need gdb there, and permission for it to attach")});
    }
  }
}

void agent::take(const orders::find_places& what) {
  reports::places found;
  for (const auto& [number, job] : jobs_) {
    for (const rank_process& each : job.ranks) {
      if (each.pid == 0 || each.id != what.through) continue;
      // The shell finds the tool beside this program, so that no path needs quoting.
      const std::string command = fmt::format(
          R"sh(env --default-signal timeout --signal=KILL 10 "$(dirname "$(readlink /proc/{}/exe)")/onward" )sh"
          "status --brief --interrupt {} 2>/dev/null </dev/null",
          ::getpid(), each.wrapped_program ? each.pmi.writer() : each.pid);
      found.text = output_of(command).value_or("");
    }
  }
  reports_.emplace_back(std::move(found));
}

void agent::take(const orders::finish& what) {
  finishing_ = true;
  if (what.signal == 0) {
    // What the ranks left behind, such as a filter on their output, may finish by itself.
    escalate_at_ = std::min(escalate_at_, clock::now() + 1s);
  } else if (kill_at_ == never) {
    for (auto& [number, job] : jobs_) {
      for (rank_process& each : job.ranks) {
        each.on_order = each.pid != 0 && !process_tree::is_exiting(each.pid);
      }
    }
    signal_all(what.signal);
    signal_all(SIGCONT);  // A stopped process would not act on it.
    kill_at_ = escalate_at_ = clock::now() + std::chrono::seconds(grace_seconds);
  } else if (what.signal == SIGKILL) {
    escalate_at_ = clock::now();
  }
}

void agent::signal_all(int number) {
  processes_.signal(number);
  if (parent_ == ::getppid()) ::kill(parent_, number);
}

// SIGKILL is repeated, because a process may fork while the tree is being walked.
void agent::escalate() {
  if (kill_at_ == never) return take(orders::finish{SIGTERM});
  signal_all(SIGKILL);
  escalate_at_ = clock::now() + 100ms;
  if (clock::now() < kill_at_ + 20s) return;
  reports_.emplace_back(
      reports::note{"some processes on " + this_host() + " have survived SIGKILL for 20 s"});
  done_ = true;
}

std::size_t agent::running() const {
  std::size_t count = 0;
  for (const auto& [number, job] : jobs_) {
    count += job.ranks.size() - std::ranges::count(job.ranks, 0, &rank_process::pid);
  }
  return count;
}

}  // namespace onward::mpiexec
