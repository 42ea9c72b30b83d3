#include "host_pool.hpp"

#include <sys/wait.h>

#include <fmt/format.h>

#include "failure.hpp"
#include "signal_queue.hpp"

namespace onward::mpiexec {
namespace {

using namespace std::chrono_literals;

// A new pod's name takes a while to reach the name service. Elsewhere a slip is the likelier cause.
std::chrono::seconds resolver_patience() {
  return std::chrono::seconds(variable("KUBERNETES_SERVICE_HOST").empty() ? 20 : 300);
}

// What describes this login or host stays here.
words portable_environment(const std::optional<words>& only) {
  words all = own_environment();
  std::erase_if(all, [&](const std::string& text) {
    const std::string name = text.substr(0, text.find('='));
    return name == text || (only ? std::ranges::count(*only, name) == 0
                                 : name.starts_with("SSH_") || is_one_of(name, "HOSTNAME HOST"));
  });
  return all;
}

}  // namespace

host_pool::host_pool(const options& job, const sigset_t& signal_mask)
    : job_(job), engine_(job), processes_(signal_mask), local_(processes_, true) {}

std::vector<int> host_pool::reach(const words& names) {
  // Ranks on several hosts of an allocation all belong in a step, which has the hosts' resources.
  if (!runs_ranks_itself_) {
    runs_ranks_itself_ = engine_.is_remote_shell() ||
                         (job_.engine.empty() && std::ranges::all_of(names, is_this_host));
  }
  const int first = static_cast<int>(remote_.size()) + 1;
  std::vector<int> numbers;
  for (const std::string& name : names) {
    const auto [found, is_new] = numbers_.emplace(name, 0);
    if (is_new && job_.launcher != "fork" && !(*runs_ranks_itself_ && is_this_host(name))) {
      found->second = static_cast<int>(remote_.size()) + 1;
      remote_.emplace(found->second, remote_host{name});
    } else if (is_lost(name)) {
      throw failure(name + " has been lost; choose another host", exit_status::failed);
    }
    numbers.push_back(found->second);
  }
  const int count = static_cast<int>(remote_.size()) + 1 - first;
  const int at_a_time = engine_.starts_many() ? count : 1;
  try {
    for (int done = 0; done < count; done += at_a_time) start_agents(first + done, at_a_time);
  } catch (const failure&) {
    for (int number = first; number < first + count; ++number) drop(number, "");
    throw;
  }
  return numbers;
}

void host_pool::start_agents(int first, int count) {
  if (!listener_) listener_.emplace(job_.interface, net::silence_limit());
  words names;
  for (int number = first; number < first + count; ++number) {
    names.push_back(remote_.at(number).name);
  }
  const bool by_shell = engine_.is_remote_shell();
  const bool unresolved = by_shell && !resolves(names[0]);
  const std::string text = listener_->invitation().text();
  // A remote shell stays in the foreground, where it can ask for a password.
  words command = engine_.command(names, first);
  if (remote_.at(first).lacks_input) command.push_back(ticket_flag + text);
  const pid_t pid = processes_.start_helper({
      .arguments = command,
      .variable = by_shell ? "" : ticket_variable + ('=' + text),
      .input = by_shell ? text + '\n' : "",
      .in_foreground = by_shell,
  });
  for (int number = first; number < first + count; ++number) {
    remote_.at(number).starter = pid;
    remote_.at(number).unresolved = unresolved;
  }
}

std::string host_pool::name_of(int host) const {
  return host == 0 ? this_host() : remote_.at(host).name;
}

bool host_pool::is_lost(const std::string& name) const {
  const auto found = numbers_.find(name);
  return found != numbers_.end() && found->second != 0 && remote_.at(found->second).gone;
}

void host_pool::send(int host, const order& what) {
  if (host == 0) return local_.obey(what);
  remote_host& to = remote_.at(host);
  if (to.link) {
    to.link->send(what);
  } else if (!to.gone) {
    to.early_orders.push_back(what);
  }
}

void host_pool::broadcast(const order& what) {
  // This host comes last, as its agent obeys at once.
  for (int host = static_cast<int>(remote_.size()); host >= 0; --host) send(host, what);
}

void host_pool::watch(poll_round& round) {
  local_.watch(round, false);
  if (listener_) {
    listener_->watch(round,
                     [this](int number, host_link link) { on_link(number, std::move(link)); });
  }
  const bool abandon = round.reached(abandon_starters_at_);
  const bool give_up = round.reached(give_up_at_);
  for (auto& [number, host] : remote_) {
    if (give_up && !host.gone) {
      reports_.emplace_back(
          number, reports::note{host.name + " does not answer; its ranks may still be running"});
      drop(number, "no answer");
    }
    if (!host.link && !host.gone && round.reached(host.remark_at)) {
      reports_.emplace_back(
          number, reports::note{"still waiting for " + host.name + " to start its agent"});
    }
    if (host.link) host.link->watch(round);
    if (round.reached(host.retry_at)) start_agents(number, 1);
    if (abandon && host.starter != 0) ::kill(std::exchange(host.starter, 0), SIGTERM);
  }
  if (!reports_.empty()) round.wake_by(clock::now());
}

void host_pool::on_link(int number, host_link link) {
  const auto found = remote_.find(number);
  if (found == remote_.end() || found->second.gone || found->second.link) return;
  remote_host& host = found->second;
  host.link.emplace(std::move(link));
  if (!engine_.is_slurm()) {
    send(number, orders::settle_in{portable_environment(job_.exported), working_directory()});
  }
  for (const order& each : std::exchange(host.early_orders, {})) send(number, each);
}

void host_pool::reap() {
  while (const auto exited = processes_.reap()) {
    local_.on_exit(*exited);
    for (auto& [number, host] : remote_) {
      if (host.starter == exited->pid) on_starter_exit(number, exited->wait_status);
    }
  }
}

// Once the agent has called back, only its link counts.
void host_pool::on_starter_exit(int number, int wait_status) {
  remote_host& host = remote_.at(number);
  host.starter = 0;
  if (host.link || host.gone) return;
  // kubectl exec and ssh -n pass on no input.
  if (WIFEXITED(wait_status) && WEXITSTATUS(wait_status) == no_ticket_status &&
      engine_.is_remote_shell() && !std::exchange(host.lacks_input, true)) {
    host.retry_at = clock::now();
    reports_.emplace_back(number,
                          reports::note{"the remote shell passes no input to " + host.name +
                                        ", so its agent's ticket goes on the command line"});
    return;
  }
  const auto waited = clock::now() - host.first_tried;
  if (host.unresolved && waited < resolver_patience()) {
    host.retry_at = clock::now() + std::clamp<clock::duration>(waited / 4, 1s, 10s);
    if (std::exchange(host.remark_at, never) == never) return;
    reports_.emplace_back(
        number, reports::note{fmt::format("the name {} does not resolve yet; trying for {} s",
                                          host.name, resolver_patience().count())});
    return;
  }
  const std::string ending = WIFSIGNALED(wait_status)
                                 ? "was killed by " + describe_signal(WTERMSIG(wait_status))
                                 : fmt::format("exited with status {}", WEXITSTATUS(wait_status));
  drop(number, fmt::format("'{}' {}; check the name, that it needs no password, and that Onward is "
                           "installed there in the same place",
                           join(engine_.command({host.name}, number), " "), ending));
}

void host_pool::drop(int number, const std::string& cause) {
  remote_host& host = remote_.at(number);
  if (std::exchange(host.gone, true)) return;
  host.link.reset();
  host.retry_at = never;
  reports_.emplace_back(number, reports::host_gone{cause});
  // An engine ends with its agents, unless they are out of reach.
  if (std::ranges::all_of(remote_, [](const auto& each) { return each.second.gone; })) {
    abandon_starters_at_ = clock::now() + std::chrono::seconds(cause.empty() ? grace_seconds : 0);
  }
}

std::vector<std::pair<int, report>> host_pool::take_reports() {
  for (report& each : local_.take_reports()) reports_.emplace_back(0, std::move(each));
  for (auto& [number, host] : remote_) {
    while (auto news = host.link ? host.link->receive<report>() : std::nullopt) {
      if (const auto* last = std::get_if<reports::host_gone>(&*news)) {
        drop(number, last->cause);
      } else {
        reports_.emplace_back(number, std::move(*news));
      }
    }
    if (host.link && !host.link->fault().empty()) drop(number, std::string(host.link->fault()));
  }
  return std::exchange(reports_, {});
}

void host_pool::finish(int signal) {
  for (auto& [number, host] : remote_) {
    if (!host.link) drop(number, "");
  }
  broadcast(orders::finish{signal});
  // An agent that is itself stuck must not hold up the end. Stacks take what they take.
  if (signal == SIGKILL) give_up_at_ = std::min(give_up_at_, clock::now() + 2s);
  if (signal != 0 && !job_.show_stacks) give_up_at_ = std::min(give_up_at_, clock::now() + 30s);
}

bool host_pool::is_done() const {
  return local_.is_done() && reports_.empty() && std::ranges::all_of(remote_, [](const auto& each) {
           return each.second.gone && each.second.starter == 0;
         });
}

}  // namespace onward::mpiexec
