#include "supervisor.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <deque>

#include "binding.hpp"
#include "command.hpp"
#include "failure.hpp"
#include "input.hpp"
#include "output.hpp"
#include "pmi_channel.hpp"
#include "pmi_server.hpp"
#include "process_tree.hpp"

namespace onward::mpiexec {
namespace {

using namespace std::chrono_literals;
using stage = pmi_server::stage;

constexpr auto never = clock::time_point::max();

// At each barrier a host publishes one of these, and then its ranks' new values.
constexpr char host_in_barrier = 'b';
constexpr char host_finished = 'f';
constexpr char host_stopped = 's';

struct rank_process {
  rank_process(int number, console& to, const std::string& label, bool whole_lines)
      : rank(number), out(to.out(), label, whole_lines), err(to.err(), label, whole_lines) {}

  int rank;
  pid_t pid = 0;  // 0 once it has been reaped.
  output_stream out;
  output_stream err;
  pmi_channel pmi;
  unique_fd wrapped_program;  // Readable once the MPI program behind a wrapper has exited.
  clock::time_point give_up_at = never;
  bool aborted = false;
  bool died_first = false;  // It was already exiting when the job began to end.
};

std::vector<int> ranks_of_host(const job_plan& plan, const detail::launcher* engine) {
  std::vector<int> ranks;
  for (std::size_t rank = 0; rank < plan.seats.size(); ++rank) {
    if (engine == nullptr || plan.seats[rank].host == engine->rank()) ranks.push_back(rank);
  }
  return ranks;
}

std::vector<int> programs_of(const job_plan& plan, std::vector<int> ranks) {
  for (int& each : ranks) each = plan.seats[each].program;
  return ranks;
}

class supervisor {
 public:
  supervisor(const job_plan& plan, signal_queue& signals, uplink others,
             const std::vector<int>& ranks)
      : plan_(plan),
        signals_(signals),
        engine_(others.engine),
        signal_agents_(others.signal_agents),
        read_input_ahead_(others.read_input_ahead),
        server_(static_cast<int>(plan.seats.size()), programs_of(plan, ranks)),
        processes_(ranks.size(), signals.original_mask()) {
    for (const int rank : ranks) {
      const std::string label = plan.settings.label_output ? '[' + std::to_string(rank) + "] " : "";
      ranks_.emplace_back(rank, console_, label, plan.seats.size() > 1);
    }
    const int seconds = plan.settings.timeout_seconds;
    if (seconds > 0) time_limit_ = clock::now() + std::chrono::seconds(seconds);
  }

  job_result run() {
    start_ranks();
    while (running_ > 0 && !result_.cut_short) {
      step();
      if (server_.clients_in_barrier() > 0 && !result_.cut_short) advance_barrier();
    }
    wind_down();
    // The engine kills all agents when one fails, so each stays until all have finished.
    while (engine_ != nullptr && hosts_running_) {
      exchange(std::string(1, result_.cut_short ? host_stopped : host_finished));
    }
    flush_output();
    return result_;
  }

 private:
  void start_ranks() {
    const run_settings& settings = plan_.settings;
    std::map<int, rank_command> commands;
    for (const rank_process& each : ranks_) {
      const int number = plan_.seats[each.rank].program;
      commands.try_emplace(number, plan_.programs[number], settings);
    }
    const auto cpus = assign_cpus(cpu_groups(settings.bind_to), settings, ranks_.size());
    for (std::size_t i = 0; i < ranks_.size(); ++i) {
      start_rank(i, commands.at(plan_.seats[ranks_[i].rank].program),
                 cpus.empty() ? cpu_list{} : cpus[i]);
    }
    processes_.confirm_spawns();
  }

  void start_rank(std::size_t index, const rank_command& command, const cpu_list& cpus) {
    rank_process& self = ranks_[index];
    const program& what = plan_.programs[plan_.seats[self.rank].program];
    unique_fd pmi = self.pmi.open();
    const rank_identity who{self.rank, static_cast<int>(plan_.seats.size()),
                            static_cast<int>(index), static_cast<int>(ranks_.size())};
    self.pid = processes_.spawn({
        .path = command.path(),
        .arguments = what.arguments,
        .environment = command.environment(who, pmi.get()),
        .directory = what.directory,
        .cpus = cpus,
        .input = self.rank == plan_.settings.stdin_rank
                     ? input_.open(read_input_ahead_)
                     : unique_fd(checked(::open("/dev/null", O_RDONLY | O_CLOEXEC), "open a file")),
        .output = self.out.open(true),
        .errors = self.err.open(false),
        .pmi = std::move(pmi),
    });
    ++running_;
    if (plan_.settings.report_bindings) {
      words numbers;
      for (const int cpu : cpus) numbers.push_back(std::to_string(cpu));
      console_.say(name(self) + (cpus.empty() ? " is not bound" : " is bound to CPUs ") +
                   join(numbers, ","));
    }
  }

  void wind_down() {
    if (std::exchange(wound_down_, true)) return;
    // What the ranks left behind, such as a filter on their output, gets a moment to finish.
    if (!result_.cut_short) escalate_at_ = clock::now() + 1s;
    while ((running_ > 0 || !processes_.is_empty()) && !abandoned_) step();
    escalate_at_ = never;
    for (rank_process& each : ranks_) drain_output(each);
    flush_output();
  }

  /// One turn of the event loop, which `also_readable` ends too.
  void step(int also_readable = -1) {
    poll_round round;
    for (std::size_t i = 0; i < ranks_.size(); ++i) {
      ranks_[i].out.watch(round);
      ranks_[i].err.watch(round);
      watch_wrapped_program(round, i);
      round.watch(ranks_[i].pmi.descriptor(), POLLIN, [this, i] { serve(i); });
    }
    console_.watch(round);
    if (check_output() || (flushing_ && console_.is_flushed())) return;
    input_.watch(round);
    round.watch(signals_.descriptor(), POLLIN, [this] { take_signals(); });
    round.watch(also_readable, POLLIN, [] {});
    if (engine_ != nullptr && !result_.cut_short) {
      round.watch(engine_->lifeline(), POLLRDHUP, [this] { end_job(exit_status::failed); });
    }
    round.wake_by(std::min({escalate_at_, time_limit_, stop_waiting_at_}));
    round.run();

    if (clock::now() >= escalate_at_) escalate();
    if (clock::now() >= time_limit_) {
      time_limit_ = never;
      impatient_ = true;
      fail(exit_status::timed_out, "the job has reached its --timeout of " +
                                       std::to_string(plan_.settings.timeout_seconds) + " s");
    }
  }

  // Returns true if it has just ended the job.
  bool check_output() {
    const int error = console_.out().error();
    if (error == 0 || result_.cut_short) return false;
    if (error == EPIPE) {
      end_job(128 + SIGPIPE);
    } else {
      fail(exit_status::failed, std::string("cannot write output: ") + std::strerror(error));
    }
    return true;
  }

  // Output is never dropped for a slow reader, unless the user has asked the job to end.
  void flush_output() {
    flushing_ = true;
    while (!console_.is_flushed() && clock::now() < stop_waiting_at_) {
      if (impatient_) stop_waiting_at_ = std::min(stop_waiting_at_, clock::now() + 1s);
      step();
    }
    flushing_ = false;
    stop_waiting_at_ = never;
  }

  static void drain_output(rank_process& self) {
    self.out.drain();
    self.err.drain();
  }

  // Returns true if there may be more to read.
  bool serve(std::size_t index) {
    rank_process& self = ranks_[index];
    if (!self.pmi.receive()) return false;
    try {
      while (const auto line = self.pmi.next_request()) {
        const bool was_in_mpi = is_in_mpi(index);
        const pmi_server::response response = server_.handle(index, *line);
        if (response.abort_status) on_abort(self, *response.abort_status);
        if (is_in_mpi(index) != was_in_mpi) {
          self.wrapped_program = was_in_mpi ? unique_fd() : self.pmi.watch_writer(self.pid);
        }
        if (!self.pmi.send(response.reply)) throw std::runtime_error("it does not read replies");
      }
    } catch (const std::runtime_error& cause) {
      drain_output(self);
      fail(exit_status::failed, name(self) + " broke the PMI protocol: " + cause.what());
      self.pmi.close();
    }
    return true;
  }

  void serve_last_requests(std::size_t index) {
    for (int reads = 0; reads < 64 && serve(index); ++reads) {
    }
  }

  [[nodiscard]] bool is_in_mpi(std::size_t index) const {
    const stage at = server_.stage_of(index);
    return at == stage::initialised || at == stage::in_barrier;
  }

  // The wrapper gets a moment to exit too, with a status that says more.
  void watch_wrapped_program(poll_round& round, std::size_t index) {
    rank_process& self = ranks_[index];
    round.watch(self.wrapped_program.get(), POLLIN, [this, index] {
      ranks_[index].wrapped_program.reset();
      serve_last_requests(index);
      if (is_in_mpi(index)) ranks_[index].give_up_at = clock::now() + 1s;
    });
    if (clock::now() >= self.give_up_at) {
      self.give_up_at = never;
      fail(exit_status::failed,
           "the program inside " + name(self) + " ended without calling MPI_Finalize");
    }
    round.wake_by(self.give_up_at);
  }

  void advance_barrier() {
    if (running_ < ranks_.size()) {
      const rank_process& gone = *std::ranges::find(ranks_, 0, &rank_process::pid);
      return fail(exit_status::failed,
                  name(gone) + " exited without calling MPI_Init, and other ranks wait for it");
    }
    if (server_.clients_in_barrier() < ranks_.size()) return;
    const std::string values = server_.take_new_values();
    if (engine_ != nullptr) exchange(host_in_barrier + values);
    if (result_.cut_short) return;
    const std::string line = server_.release_barrier();
    for (const rank_process& each : ranks_) each.pmi.send(line);
  }

  // A barrier among the agents, during which this one goes on serving its ranks.
  void exchange(const std::string& news) {
    struct gave_up {};
    const std::string key = "barrier " + std::to_string(barriers_++);
    hosts_running_ = false;
    const auto fence = [this] {
      engine_->fence([this](int fd) {
        if (!may_wait_for_hosts()) throw gave_up{};
        step(fd);
      });
      stop_waiting_at_ = never;
    };
    try {
      if (!may_wait_for_hosts()) throw gave_up{};
      engine_->put(key, news);
      fence();
      words heard;
      for (int host = 0; host < engine_->size(); ++host) {
        heard.push_back(host == engine_->rank() ? news : engine_->get(host, key));
      }
      // PRRTE fetches each value from its agent, and may hang if that agent ends meanwhile. So
      // nobody acts on the news until all have it.
      fence();
      for (int host = 0; host < engine_->size(); ++host) take_news(host, heard[host], news[0]);
    } catch (const std::runtime_error& cause) {
      hosts_running_ = false;
      fail(exit_status::failed, cause.what());
    } catch (const gave_up&) {
      stop_waiting_at_ = never;
    }
  }

  void take_news(int host, std::string_view news, char own_state) {
    if (news.starts_with(host_in_barrier)) {
      hosts_running_ = true;
      server_.merge(news.substr(1));
    } else if (own_state == host_in_barrier && news.starts_with(host_finished)) {
      fail(exit_status::failed, "the ranks on " + plan_.hosts[host] +
                                    " exited without calling MPI_Init, and others wait for them");
    } else if (own_state == host_in_barrier) {
      stand_down();
    }
  }

  // Once the job has been cut short, the others are worth waiting for only if they have been sent
  // a signal too, and only to the end of their grace.
  bool may_wait_for_hosts() {
    if (!result_.cut_short) return true;
    wind_down();
    if (result_.signal == 0 && signal_agents_ != nullptr && signal_agents_()) stand_down();
    stop_waiting_at_ = kill_at_ + 2s;
    return result_.signal != 0 && clock::now() < stop_waiting_at_;
  }

  void stand_down() {
    if (result_.signal == 0) result_.signal = stand_down_signal;
    end_job(result_.status);
  }

  void take_signals() {
    while (const int number = signals_.next()) {
      if (number == SIGCHLD) {
        while (const auto exited = processes_.reap()) on_exit(*exited);
      } else if (number == SIGUSR1 || number == SIGUSR2) {
        processes_.signal(number);
      } else if (number == SIGTSTP) {
        processes_.signal(SIGTSTP);
        signal_queue::suffer(SIGTSTP);
        processes_.signal(SIGCONT);
      } else if (number == stand_down_signal) {
        if (signal_agents_ != nullptr) stand_down();
      } else if (result_.signal == 0) {
        result_.signal = number;
        impatient_ = true;
        end_job(128 + number, number);
        signalled_at_ = clock::now();
      } else if (number == SIGINT && clock::now() > signalled_at_ + 100ms) {
        escalate();  // A second Ctrl-C, and not one signal sent to both a process and its group.
      }
    }
  }

  void on_abort(rank_process& self, int status) {
    drain_output(self);
    self.aborted = true;
    if (result_.cut_short) return;
    result_.aborted = true;
    // The rank may only be reporting that a peer has died, and then that death is the cause.
    for (rank_process& each : ranks_) {
      each.died_first = each.pid != 0 && process_tree::is_exiting(each.pid);
    }
    fail(status, name(self) + " aborted the job with status " + std::to_string(status));
  }

  void on_exit(const exited_process& exited) {
    const auto found = std::ranges::find(ranks_, exited.pid, &rank_process::pid);
    if (found == ranks_.end()) return;
    rank_process& self = *found;
    const auto index = static_cast<std::size_t>(found - ranks_.begin());
    self.pid = 0;
    --running_;
    serve_last_requests(index);
    drain_output(self);
    if (self.aborted || (result_.cut_short && !self.died_first)) return;

    const bool killed = WIFSIGNALED(exited.wait_status);
    const int code = killed ? WTERMSIG(exited.wait_status) : WEXITSTATUS(exited.wait_status);
    const bool left_early = is_in_mpi(index);
    if (code == 0 && !left_early) return;

    std::string text = name(self);
    if (killed) {
      text += " was killed by " + describe_signal(code);
    } else {
      text += " exited with status " + std::to_string(code);
      const std::string missing =
          code == exit_status::not_found ? explain_loader_error(self.err.tail()) : "";
      text += missing.empty() && left_early ? " without calling MPI_Finalize" : missing;
    }
    const int status = killed ? 128 + code : std::max(code, exit_status::failed);
    if (server_.stage_of(index) == stage::finalised) {
      // Nobody waits for this rank any more, so the others may finish their output.
      if (result_.status != 0) return;
      console_.say(text);
      result_.status = status;
    } else if (self.died_first) {
      console_.say(text);
      result_.status = status;
    } else {
      fail(status, text);
    }
  }

  void fail(int status, const std::string& cause) {
    if (result_.cut_short) return;
    if (engine_ != nullptr) console_.out().end_line();  // The engine may merge the two streams.
    console_.say(cause);
    end_job(status);
  }

  void end_job(int status, int signal = SIGTERM) {
    if (result_.cut_short) return;
    result_.cut_short = true;
    result_.status = status;
    ask_to_end(signal);
  }

  void ask_to_end(int signal) {
    processes_.signal(signal);
    processes_.signal(SIGCONT);  // A stopped process would not act on it.
    kill_at_ = escalate_at_ = clock::now() + std::chrono::seconds(grace_seconds);
  }

  // SIGKILL is repeated, because a process may fork while the tree is being walked.
  void escalate() {
    if (kill_at_ == never) return ask_to_end(SIGTERM);
    processes_.signal(SIGKILL);
    escalate_at_ = clock::now() + 100ms;
    if (clock::now() < kill_at_ + 20s) return;
    console_.say("some processes on " + this_host() + " have survived SIGKILL for 20 s");
    abandoned_ = true;
  }

  [[nodiscard]] static std::string name(const rank_process& self) {
    return "rank " + std::to_string(self.rank) + " on " + this_host();
  }

  const job_plan& plan_;
  signal_queue& signals_;
  detail::launcher* engine_;
  bool (*signal_agents_)();
  bool read_input_ahead_;
  console console_;
  input_relay input_;
  pmi_server server_;
  std::deque<rank_process> ranks_;
  process_tree processes_;  // After the ranks' descriptors, so that it ends them first.
  std::size_t running_ = 0;
  int barriers_ = 0;
  bool hosts_running_ = true;  // False too after an exchange was given up: no other can follow.

  job_result result_;
  clock::time_point time_limit_ = never;
  clock::time_point signalled_at_;
  clock::time_point escalate_at_ = never;
  clock::time_point kill_at_ = never;
  clock::time_point stop_waiting_at_ = never;
  bool impatient_ = false;
  bool flushing_ = false;
  bool wound_down_ = false;
  bool abandoned_ = false;
};

}  // namespace

job_result supervise(const job_plan& plan, signal_queue& signals, uplink others) {
  return supervisor(plan, signals, others, ranks_of_host(plan, others.engine)).run();
}

}  // namespace onward::mpiexec
