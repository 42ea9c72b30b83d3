#include "supervisor.hpp"

#include <sys/ioctl.h>

#include <fmt/ranges.h>

#include "describe.hpp"
#include "failure.hpp"

namespace onward::mpiexec {

using namespace std::chrono_literals;

supervisor::supervisor(const options& job, host_list default_hosts)
    : options_(job),
      default_hosts_(std::move(default_hosts)),
      hosts_(usable_hosts(job, default_hosts_)),
      console_(job.output),
      pool_(job, signals_.original_mask()) {
  if (job.timeout_seconds > 0) {
    time_limit_ = clock::now() + std::chrono::seconds(job.timeout_seconds);
  }
  universe_size_ = job.universe_size.value_or(total_slots(hosts_));
}

int supervisor::run() {
  try {
    const job_plan plan =
        place_ranks(options_, default_hosts_, [this](const words& names) { return survey(names); });
    universe_size_ = std::max(universe_size_, static_cast<int>(plan.seats.size()));
    announce(plan);
    start_job(plan, std::nullopt, "");
  } catch (const failure& cause) {
    fail(cause.status(), cause.what());
  } catch (const std::exception& cause) {
    fail(exit_status::failed, cause.what());
  }
  return see_through();
}

int supervisor::serve_parent(unique_fd channel) {
  job_plan alone;
  alone.programs.emplace_back().variables = options_.variables;
  alone.hosts = {"localhost"};
  alone.seats.resize(1);
  jobs_.try_emplace(next_job_++, alone, std::vector<int>{0});
  universe_size_ = std::max(universe_size_, 1);
  pool_.local_agent().adopt_parent(std::move(channel), {1, universe_size_, false, ""});
  return see_through();
}

int supervisor::see_through() {
  const auto is_over = [](const auto& each) { return each.second.is_over(); };
  while (!cut_short_ && !(launches_.empty() && std::ranges::all_of(jobs_, is_over))) step();
  if (!cut_short_) pool_.finish(0);
  while (!pool_.is_done()) step();

  // Output is never dropped for a slow reader, unless the user has asked the job to end.
  for (auto deadline = never; !console_.flush() && clock::now() < deadline;) {
    if (impatient_) deadline = std::min(deadline, clock::now() + 1s);
    if (impatient_) time_limit_ = deadline;
    step();
  }
  check_output();
  console_.flush();
  // A shell ends its script after Ctrl-C only if the command died of it.
  if (signal_ == SIGINT) signal_queue::suffer(SIGINT);
  return status_ != 0 || has_survivor_ ? status_ : first_death_status_;
}

void supervisor::step() {
  poll_round round;
  console_.watch(round);
  if (console_.is_full() != output_held_) {
    output_held_ = !output_held_;
    pool_.broadcast(orders::hold_output{output_held_});
  }
  pool_.watch(round);
  input_.watch(round, [this](std::string bytes) {
    pool_.send(input_host_, orders::feed_input{std::move(bytes)});
  });
  round.watch(signals_.descriptor(), POLLIN, [this] { take_signals(); });
  if (round.reached(time_limit_)) {
    impatient_ = true;
    if (!cut_short_) time_out();
  }
  if (round.reached(places_limit_)) pool_.finish(SIGTERM);
  round.run();
  for (const auto& each : pool_.take_reports()) {
    std::visit([&, this](const auto& news) { take(each.first, news); }, each.second);
  }
  console_.flush();
  check_output();
}

// Like fail(), but the jobs first say where their ranks are.
void supervisor::time_out() {
  console_.say(fmt::format("the job has reached its --timeout of {} s", options_.timeout_seconds));
  console_.flush();
  cut_short_ = has_survivor_ = true;
  status_ = exit_status::timed_out;
  for (const auto& [number, job] : jobs_) {
    const auto first = std::ranges::find_if(job.ranks(), [](const rank_record& rank) {
      return is_in_mpi(rank.stage) && !rank.exited && !rank.dead;
    });
    if (first == job.ranks().end()) continue;
    const rank_id through{number, static_cast<int>(first - job.ranks().begin())};
    pool_.send(first->host, orders::find_places{through});
    ++places_due_;
  }
  if (options_.show_stacks) pool_.broadcast(orders::show_stacks{});
  places_limit_ = clock::now() + (places_due_ != 0 ? 15s : 0s);
}

void supervisor::take(int /*host*/, const reports::places& news) {
  if (!news.text.empty()) console_.say(news.text.substr(0, news.text.size() - 1));
  if (--places_due_ == 0 && places_limit_ != never) places_limit_ = clock::now();
}

void supervisor::check_output() {
  const int error = console_.error();
  if (error == EPIPE) return end_jobs(128 + SIGPIPE, SIGTERM);
  if (error != 0) {
    fail(exit_status::failed, std::string("cannot write output: ") + std::strerror(error));
  }
}

void supervisor::take_signals() {
  while (const int number = signals_.next()) {
    if (number == SIGCHLD) {
      pool_.reap();
    } else if (number == SIGUSR1 || number == SIGUSR2) {
      pool_.broadcast(orders::pass_signal{number});
    } else if (number == SIGTSTP) {
      pool_.broadcast(orders::pass_signal{SIGTSTP});
      signal_queue::suffer(SIGTSTP);
      pool_.broadcast(orders::pass_signal{SIGCONT});
    } else if (signal_ == 0) {
      signal_ = number;
      impatient_ = true;
      end_jobs(128 + number, number);
      signalled_at_ = clock::now();
    } else if (number == SIGINT && clock::now() > signalled_at_ + 100ms) {
      // A second Ctrl-C, and not one signal sent to both a process and its group.
      pool_.finish(SIGKILL);
    }
  }
}

std::vector<const topology*> supervisor::survey(const words& names) {
  const std::vector<int> hosts = pool_.reach(names);
  for (const int host : hosts) {
    if (!topologies_.contains(host)) pool_.send(host, orders::survey{});
  }
  std::vector<const topology*> found;
  for (const int host : hosts) {
    while (!topologies_.contains(host) && !cut_short_) step();
    if (cut_short_) throw failure("the job has ended");
    found.push_back(&topologies_.at(host));
  }
  return found;
}

void supervisor::take(int host, const reports::surveyed& news) {
  topologies_.emplace(host, news.host);
}

void supervisor::announce(const job_plan& plan) {
  for (const std::string& note : plan.notes) console_.say(note);
  if (auto note = describe_port_shortage(plan, net::listening_ports().size())) console_.say(*note);
  if (options_.show_hosts) console_.print(describe(hosts_));
  if (options_.show_map) console_.print(describe(plan, true));
  if (!options_.show_bindings) return;
  const std::vector<int> hosts = pool_.reach(plan.hosts);
  for (std::size_t rank = 0; rank < plan.seats.size(); ++rank) {
    const seat& where = plan.seats[rank];
    console_.say(fmt::format("rank {} on {} is {}{}", rank, pool_.name_of(hosts[where.host]),
                             where.cpus.empty() ? "not bound" : "bound to CPUs ",
                             fmt::join(where.cpus, ",")));
  }
}

void supervisor::start_job(const job_plan& plan, std::optional<rank_id> parent,
                           const std::string& port) {
  const std::vector<int> host_numbers = pool_.reach(plan.hosts);
  console_.add_job(next_job_, plan);
  orders::start_job what;
  what.job = next_job_++;
  what.facts = {static_cast<int>(plan.seats.size()), universe_size_, parent.has_value(), port};
  what.settings = plan.settings;
  what.programs = plan.programs;
  if (winsize size{}; console_.is_terminal() && ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0) {
    what.terminal_rows = size.ws_row;
    what.terminal_columns = size.ws_col;
  }
  launch& pending = launches_[what.job];
  pending.parent = parent;
  const job_record& job = jobs_.try_emplace(what.job, plan, host_numbers).first->second;
  for (const auto& [host, ranks] : job.hosts()) {
    pending.hosts.insert(host);
    what.ranks = ranks;
    pool_.send(host, what);
  }
}

void supervisor::take(int host, const reports::job_started& news) {
  const auto found = launches_.find(news.job);
  if (found == launches_.end() || found->second.hosts.erase(host) == 0) return;
  if (news.status == 0 && !found->second.hosts.empty()) return;
  const std::optional<rank_id> parent = found->second.parent;
  launches_.erase(found);
  if (news.status == 0) {
    if (parent) answer(*parent, service_answer(""));
  } else if (parent) {
    for (const auto& each : jobs_.at(news.job).hosts()) {
      pool_.send(each.first, orders::cancel_job{news.job});
    }
    jobs_.erase(news.job);
    answer(*parent, service_refusal(news.cause));
  } else {
    fail(news.status, news.cause);
  }
}

void supervisor::spawn(rank_id parent, const service_request& request) {
  host_list hosts = hosts_;
  std::erase_if(hosts, [this](const host_entry& host) { return pool_.is_lost(host.name); });
  host_loads loads;
  for (const auto& [number, job] : jobs_) {
    for (const rank_record& rank : job.ranks()) {
      if (rank.exited || rank.dead || rank.stage == rank_stage::finalised) continue;
      ++loads[job.host_name(rank)];
    }
  }
  const program& own = jobs_.at(parent.job).programs()[record(parent).program];
  start_job(plan_spawn(request, options_, own, hosts, loads), parent, request.name);
}

void supervisor::answer(rank_id to, const std::string& line) {
  if (jobs_.contains(to.job)) pool_.send(record(to).host, orders::answer{to, line});
}

void supervisor::take(int /*host*/, const reports::request& news) {
  if (!jobs_.contains(news.from.job)) return;
  if (detail::pmi::field(news.line, "cmd") == "abort") {
    const int status =
        detail::pmi::exit_status(detail::pmi::int_field(news.line, "exitcode").value_or(1));
    jobs_.at(news.from.job).mark_aborted(news.from.rank);
    by_abort_ = by_abort_ || !cut_short_;
    return fail(status, fmt::format("{} aborted the job with status {}", name(news.from), status));
  }
  if (cut_short_) return;
  try {
    const service_request request(news.line);
    if (request.service == "spawn") return spawn(news.from, request);
    answer(news.from, service_answer(names_.serve(request)));
  } catch (const std::runtime_error& cause) {
    answer(news.from, service_refusal(cause.what()));
  }
}

void supervisor::take(int /*host*/, const reports::output& news) { console_.write(news); }

void supervisor::take(int /*host*/, const reports::note& news) { console_.say(news.text); }

void supervisor::take(int host, const reports::input_wanted& /*news*/) {
  input_host_ = host;
  input_.want_more();
}

void supervisor::take(int /*host*/, const reports::progress& news) {
  if (!jobs_.contains(news.from.job)) return;
  jobs_.at(news.from.job).advance(news);
  review(news.from.job);
}

void supervisor::take(int /*host*/, const reports::exit& news) {
  if (!jobs_.contains(news.from.job)) return;
  const rank_record& rank = record(news.from);
  std::optional<verdict> cause = judge_exit(rank, news);
  if (!cause && news.from.job != 0 && rank.stage == rank_stage::outside) {
    cause = {exit_status::failed, "exited without calling MPI_Init, and its parent waits for it"};
  }
  if (rank.dead || rank.aborted || news.on_order) {
    // It has been accounted for.
  } else if (cause) {
    on_death(news.from, *cause);
  } else {
    has_survivor_ = true;
  }
  jobs_.at(news.from.job).mark_exited(news.from.rank);
  review(news.from.job);
}

void supervisor::take(int /*host*/, const reports::fault& news) {
  if (!jobs_.contains(news.from.job) || cut_short_ || record(news.from).dead) return;
  on_death(news.from, {exit_status::failed, news.what});
  review(news.from.job);
}

void supervisor::take(int host, const reports::host_gone& news) {
  if (news.cause.empty()) return;
  const std::string cause = "cannot start ranks on " + pool_.name_of(host) + ": " + news.cause;
  if (jobs_.empty()) return fail(exit_status::failed, cause);
  for (const auto& each : std::map(launches_)) {
    take(host, reports::job_started{each.first, exit_status::failed, cause});
  }
  for (auto& [number, job] : jobs_) {
    if (cut_short_ || !job.hosts().contains(host)) continue;
    std::vector<int> lost;
    for (const orders::local_rank& each : job.hosts().at(host)) {
      const rank_record& rank = job.ranks()[each.rank];
      if (!rank.exited && !rank.dead) lost.push_back(each.rank);
    }
    if (lost.empty()) continue;
    const int id = number;
    const std::string text = fmt::format(
        "lost {}{}: {}", name({id, lost[0]}),
        lost.size() > 1 ? fmt::format(", and {} more there", lost.size() - 1) : "", news.cause);
    if (!std::ranges::all_of(lost, [&, this](int rank) { return can_outlive({id, rank}); })) {
      return fail(exit_status::failed, text);
    }
    console_.say(text + "; the job goes on");
    for (const int rank : lost) bury({id, rank}, exit_status::failed);
    review(id);
  }
}

bool supervisor::can_outlive(rank_id id) const {
  return options_.recovery && !cut_short_ && record(id).past_start_up;
}

void supervisor::on_death(rank_id id, const verdict& cause) {
  const std::string text = name(id) + ' ' + cause.what;
  const bool finalised = record(id).stage == rank_stage::finalised;
  if (by_abort_ && !finalised && !options_.recovery) {
    // The rank that aborted may only have been reporting this death, which is then the cause.
    by_abort_ = false;
    console_.say(text);
    status_ = cause.status;
  } else if (can_outlive(id) && (!finalised || cause.by_signal)) {
    console_.say(text + "; the job goes on");
    bury(id, cause.status);
  } else if (!finalised) {
    fail(cause.status, text);
  } else if (status_ == 0 && !cut_short_) {
    // Nobody waits for this rank any more, so the others may finish their output.
    console_.say(text);
    status_ = cause.status;
  }
}

void supervisor::bury(rank_id id, int status) {
  jobs_.at(id.job).mark_dead(id.rank);
  if (first_death_status_ == 0) first_death_status_ = status;
}

// Acts on a barrier that is complete, or never can be.
void supervisor::review(int number) {
  job_record& job = jobs_.at(number);
  if (cut_short_) return;
  if (const auto rank = job.absentee()) {
    fail(exit_status::failed,
         name({number, *rank}) + " exited without calling MPI_Init, and other ranks wait for it");
  } else if (const auto values = job.complete_barrier()) {
    const order release = orders::release_barrier{number, *values};
    for (const auto& each : job.hosts()) pool_.send(each.first, release);
  }
}

void supervisor::fail(int status, const std::string& cause) {
  if (cut_short_) return;
  console_.say(cause);
  console_.flush();  // An adopted parent's end returns the user to the shell.
  end_jobs(status, SIGTERM);
}

void supervisor::end_jobs(int status, int signal) {
  if (std::exchange(cut_short_, true)) return;
  status_ = status;
  has_survivor_ = true;  // So that an abort with status 0 keeps it.
  pool_.finish(signal);
}

const rank_record& supervisor::record(rank_id id) const {
  return jobs_.at(id.job).ranks().at(id.rank);
}

std::string supervisor::name(rank_id id) const {
  return fmt::format("rank {}{} on {}", id.rank,
                     id.job == 0 ? "" : fmt::format(" of spawned job {}", id.job),
                     pool_.name_of(record(id).host));
}

}  // namespace onward::mpiexec
