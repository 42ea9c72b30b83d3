#include <fcntl.h>

#include <cstdio>
#include <cstdlib>

#include <onward/error.hpp>

#include "allocation.hpp"
#include "command.hpp"
#include "engines.hpp"
#include "failure.hpp"
#include "observe/settings.hpp"
#include "placement.hpp"
#include "supervisor.hpp"

namespace onward::mpiexec {
namespace {

void say(const std::string& text) { std::fprintf(stderr, "mpiexec: %s\n", text.c_str()); }

// A closed standard descriptor would be reused for a pipe, and then overwritten in the ranks.
void open_standard_descriptors() {
  for (const int fd : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(fd, F_GETFD) < 0) ::open("/dev/null", O_RDWR);
  }
}

void settle_prefix(options& job) {
  std::string& prefix = job.settings.prefix;
  if (prefix.empty()) return;
  if (holds_onward(prefix)) {
    prefix = real_path(prefix);
    return;
  }
  job.notes.push_back("ignoring --prefix " + prefix + ", which holds no Onward; using " +
                      own_prefix());
  prefix.clear();
}

// The ranks would each refuse a bad value, in the same words. Those of another Onward, or of
// another MPI, are left to judge for themselves.
void refuse_bad_settings(const job_plan& plan) {
  const std::string& prefix = plan.settings.prefix;
  if (!plan.settings.redirect_mpi || (!prefix.empty() && prefix != own_prefix())) return;
  for (const program& what : plan.programs) {
    for (const detail::setting& entry : detail::all_settings()) {
      const std::string name(entry.name);
      std::string value = variable(name.c_str());
      for (const std::string& assignment : what.variables) {
        if (assignment.starts_with(name + '=')) value = assignment.substr(name.size() + 1);
      }
      try {
        detail::checked_value(entry, value);
      } catch (const error& cause) {
        throw failure(cause.what());
      }
    }
  }
}

// For a program that no launcher started. Its channel comes as standard input.
int serve_parent() {
  unique_fd channel(checked(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "keep a socket"));
  ::dup2(open_null().get(), STDIN_FILENO);
  std::signal(SIGTTOU, SIG_IGN);  // It writes to the program's terminal from the background.
  const options job;
  return supervisor(job, allocated_hosts()).serve_parent(std::move(channel));
}

// mpiexec's links to other hosts follow the settings that its ranks get.
void share_link_settings(const program& what) {
  for (const std::string& text : what.variables) {
    const std::string name = text.substr(0, text.find('='));
    if (is_one_of(name, "ONWARD_TCP_TIMEOUT ONWARD_TCP_PORTS")) {
      ::setenv(name.c_str(), text.c_str() + name.size() + 1, 1);
    }
  }
}

int run(const words& arguments) {
  if (arguments.size() >= 2 && arguments[0] == agent_flag) return run_remote_agent(arguments);
  if (arguments == words{"--serve-parent"}) return serve_parent();
  options job = parse_options(arguments);
  if (job.wanted == options::action::help) return std::fputs(help_text().c_str(), stdout) < 0;
  if (job.wanted == options::action::version) {
    return std::puts("mpiexec (Onward) " ONWARD_VERSION) < 0;
  }
  settle_prefix(job);
  for (const std::string& note : job.notes) say(note);

  const bool names_all_hosts =
      !job.hosts.empty() ||
      std::ranges::none_of(job.programs, [](auto& p) { return p.hosts.empty(); });
  const host_list default_hosts = names_all_hosts ? host_list{} : allocated_hosts();
  const job_plan plan = place_ranks(job, default_hosts);
  if (job.wanted == options::action::dry_run) return std::fputs(describe(plan).c_str(), stdout) < 0;
  refuse_bad_settings(plan);
  share_link_settings(plan.programs[0]);
  return supervisor(job, usable_hosts(job, default_hosts)).run(plan);
}

}  // namespace
}  // namespace onward::mpiexec

int main(int argc, char** argv) {
  using namespace onward::mpiexec;
  open_standard_descriptors();
  try {
    return run(words(argv + 1, argv + argc));
  } catch (const failure& cause) {
    say(cause.what());
    return cause.status();
  } catch (const std::exception& cause) {
    say(cause.what());
    return exit_status::failed;
  }
}
