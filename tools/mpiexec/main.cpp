#include <fcntl.h>

#include <cstdio>

#include "command.hpp"
#include "failure.hpp"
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

int run_here(const job_plan& plan) {
  signal_queue signals;
  const job_result result = supervise(plan, signals, nullptr);
  // A shell ends its script after Ctrl-C only if the command died of it.
  if (result.signal == SIGINT) signal_queue::suffer(SIGINT);
  return result.status;
}

int run(const words& arguments) {
  options job = parse_options(arguments);
  if (job.wanted == options::action::help) return std::fputs(help_text().c_str(), stdout) < 0;
  if (job.wanted == options::action::version) {
    return std::puts("mpiexec (Onward) " ONWARD_VERSION) < 0;
  }
  settle_prefix(job);
  for (const std::string& note : job.notes) say(note);

  const job_plan plan =
      place_ranks(job, {{"localhost", static_cast<int>(cpu_groups(binding_unit::core).size())}});
  if (job.wanted == options::action::dry_run) return std::fputs(describe(plan).c_str(), stdout) < 0;
  if (!std::ranges::all_of(plan.hosts, is_this_host)) throw failure("every host must be this one");
  return run_here(plan);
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
