#include <fcntl.h>

#include <cstdio>
#include <cstdlib>
#include <thread>

#include <onward/error.hpp>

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

int run_here(const job_plan& plan) {
  signal_queue signals;
  const job_result result = supervise(plan, signals);
  // A shell ends its script after Ctrl-C only if the command died of it.
  if (result.signal == SIGINT) signal_queue::suffer(SIGINT);
  return result.status;
}

int run_as_agent(const std::string& engine_name) {
  const std::string encoded = variable(plan_variable);
  if (encoded.empty()) throw failure(std::string(agent_flag) + " is for mpiexec's own use");
  const job_plan plan = decode_plan(encoded);
  ::unsetenv(plan_variable);

  signal_queue signals;
  const auto engine = detail::connect_launcher();
  job_result result;
  try {
    if (engine->size() != static_cast<int>(plan.hosts.size())) {
      throw failure("the engine started " + std::to_string(engine->size()) + " agents for " +
                        std::to_string(plan.hosts.size()) + " hosts; try another --engine",
                    exit_status::failed);
    }
    uplink others{engine.get()};
    if (engine_name == "slurm") others.signal_agents = signal_slurm_agents;
    if (engine_name == "hydra") others.read_input_ahead = !bypass_hydra_input(engine->rank() == 0);
    result = supervise(plan, signals, others);
  } catch (const failure& cause) {
    engine->abort(cause.status(), std::string("mpiexec: ") + cause.what());
  }
  if (result.signal == stand_down_signal) return result.status;
  if (result.cut_short) {
    // An abort is often only an answer to a death elsewhere, whose host should give the status.
    if (result.aborted) std::this_thread::sleep_for(std::chrono::milliseconds(300));
    engine->abort(result.status, "");
  }
  engine->finalize();
  return result.status;
}

int run(const words& arguments) {
  if (arguments.size() == 2 && arguments[0] == agent_flag) return run_as_agent(arguments[1]);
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
  const job_plan plan = place_ranks(job, names_all_hosts ? host_list{} : allocated_hosts());
  if (job.wanted == options::action::dry_run) return std::fputs(describe(plan).c_str(), stdout) < 0;
  refuse_bad_settings(plan);
  if (job.engine.empty() && std::ranges::all_of(plan.hosts, is_this_host)) return run_here(plan);
  hand_to_engine(job, plan);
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
