#include <fcntl.h>

#include <cstdio>
#include <cstdlib>

#include <onward/error.hpp>

#include "allocation.hpp"
#include "binding.hpp"
#include "command.hpp"
#include "describe.hpp"
#include "engines.hpp"
#include "failure.hpp"
#include "observe/settings.hpp"
#include "option_table.hpp"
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
void refuse_bad_settings(const options& job) {
  const std::string& prefix = job.settings.prefix;
  if (!job.settings.redirect_mpi || (!prefix.empty() && prefix != own_prefix())) return;
  for (const program_request& part : job.programs) {
    for (const detail::setting& entry : detail::all_settings()) {
      detail::checked_value(entry, variable_for(job, part, std::string(entry.name)));
    }
  }
}

// mpiexec's links to other hosts follow the settings that its ranks get.
void share_link_settings(const options& job) {
  const program_request first = job.programs.empty() ? program_request{} : job.programs[0];
  for (const char* name : {"ONWARD_TCP_TIMEOUT", "ONWARD_TCP_PORTS"}) {
    const std::string value = variable_for(job, first, name);
    if (!value.empty()) ::setenv(name, value.c_str(), 1);
  }
  net::listening_ports();  // Refuses a bad value.
}

host_list default_hosts_for(const options& job) {
  const auto names_none = [](const program_request& part) { return part.hosts.empty(); };
  const bool each_names_some =
      !job.programs.empty() && std::ranges::none_of(job.programs, names_none);
  if (!job.hosts.empty() || each_names_some) return {};
  words notes;
  host_list hosts = allocated_hosts(cpu_level(layout_of(job, {})), job.ignored_allocations, notes);
  for (const std::string& note : notes) say(note);
  return hosts;
}

// It asks no other host, and takes them all to be like this one.
int print_placement(options job) {
  const bool with_cpus = job.show_map || job.show_bindings;
  job.skip_binding = !with_cpus;
  const host_list defaults = default_hosts_for(job);
  const job_plan plan = place_ranks(job, defaults, assume_topology(own_topology()));
  for (const std::string& note : plan.notes) say(note);
  const std::string hosts = job.show_hosts ? describe(usable_hosts(job, defaults)) : "";
  return std::fputs((hosts + describe(plan, with_cpus)).c_str(), stdout) < 0;
}

// For a program that no launcher started. Its channel comes as standard input.
int serve_parent() {
  unique_fd channel(checked(::fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0), "keep a socket"));
  ::dup2(open_null().get(), STDIN_FILENO);
  std::signal(SIGTTOU, SIG_IGN);  // It writes to the program's terminal from the background.
  const options job = parse_environment(own_environment());
  share_link_settings(job);
  return supervisor(job, default_hosts_for(job)).serve_parent(std::move(channel));
}

int run_command(const words& arguments) {
  if (arguments.size() >= 2 && arguments[0] == agent_flag) return run_remote_agent(arguments);
  if (arguments == words{"--serve-parent"}) return serve_parent();
  options job = parse_options(arguments, own_environment());
  using enum options::action;
  if (job.wanted == help || job.wanted == help_all) {
    return std::fputs(help_text(job.wanted == help_all).c_str(), stdout) < 0;
  }
  if (job.wanted == version) {
    // Tools such as horovodrun look here for the dialect to speak.
    return std::puts("mpiexec (Onward) " ONWARD_VERSION
                     "\nTakes the command lines of Open MPI, MPICH and Intel MPI.") < 0;
  }
  settle_prefix(job);
  for (const std::string& note : job.notes) say(note);
  if (job.wanted == dry_run) return print_placement(job);
  refuse_bad_settings(job);
  share_link_settings(job);
  return supervisor(job, default_hosts_for(job)).run();
}

}  // namespace
}  // namespace onward::mpiexec

int main(int argc, char** argv) {
  using namespace onward::mpiexec;
  open_standard_descriptors();
  try {
    return run_command(words(argv + 1, argv + argc));
  } catch (const failure& cause) {
    say(cause.what());
    return cause.status();
  } catch (const onward::error& bad_setting) {
    say(bad_setting.what());
    return exit_status::usage;
  } catch (const std::exception& cause) {
    say(cause.what());
    return exit_status::failed;
  }
}
