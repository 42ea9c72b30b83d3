#include "supervisor.hpp"

#include <fcntl.h>
#include <net/if.h>
#include <poll.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <thread>

#include <fmt/core.h>

#include "files.hpp"
#include "support/unique_fd.hpp"

namespace onward::bench {
namespace {

using detail::unique_fd;
using std::chrono::steady_clock;

constexpr std::size_t kept_output = 1 << 14;
constexpr int cannot_run_status = 127;

double seconds_since(steady_clock::time_point start) {
  return std::chrono::duration<double>(steady_clock::now() - start).count();
}

int checked(int result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

struct pipe_ends {
  unique_fd read;
  unique_fd write;
};

pipe_ends make_pipe() {
  int ends[2];
  checked(pipe2(ends, O_CLOEXEC), "pipe");
  return {unique_fd(ends[0]), unique_fd(ends[1])};
}

bool write_to(const char* path, const std::string& text) {
  const unique_fd file(open(path, O_WRONLY));
  return write(file.get(), text.data(), text.size()) >= 0;
}

/// An ordinary user needs a user namespace first, in which they stay themselves.
bool enter_loopback_namespace() {
  const std::string user_map = fmt::format("{0} {0} 1", geteuid());
  const std::string group_map = fmt::format("{0} {0} 1", getegid());
  if (unshare(CLONE_NEWNET) != 0 &&
      (unshare(CLONE_NEWUSER | CLONE_NEWNET) != 0 || !write_to("/proc/self/setgroups", "deny") ||
       !write_to("/proc/self/uid_map", user_map) || !write_to("/proc/self/gid_map", group_map))) {
    return false;
  }
  ifreq loopback{};
  std::memcpy(loopback.ifr_name, "lo", sizeof "lo");
  loopback.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
  const unique_fd handle(socket(AF_INET, SOCK_DGRAM, 0));
  return ioctl(handle.get(), SIOCSIFFLAGS, &loopback) == 0;
}

/// In the child. The parent has one thread, so anything may be called here.
[[noreturn]] void become(invocation program, int output, unique_fd starting, const sigset_t& mask) {
  setpgid(0, 0);
  prctl(PR_SET_PDEATHSIG, SIGTERM);
  sigprocmask(SIG_SETMASK, &mask, nullptr);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  for (std::string& setting : program.environment) putenv(setting.data());
  std::vector<char*> argv(program.arguments.size() + 1);
  std::ranges::transform(program.arguments, argv.begin(), [](auto& word) { return word.data(); });
  if (!program.isolated || enter_loopback_namespace()) {
    starting = {};
    execvp(argv[0], argv.data());
  }
  std::fprintf(stderr, "cannot run %s: %s\n", argv[0], std::strerror(errno));
  _exit(cannot_run_status);
}

void kill_children() {
  const std::string parent = fmt::format(" {} ", getpid());
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const auto pid = static_cast<pid_t>(std::strtol(entry.path().filename().c_str(), nullptr, 10));
    if (pid <= 0) continue;
    try {
      const std::string stat = read_file(entry.path() / "stat");  // "PID (NAME) STATE PARENT ..."
      if (stat.compare(stat.rfind(')') + 3, parent.size(), parent) == 0) kill(pid, SIGKILL);
    } catch (const std::exception&) {
      continue;  // It has just ended.
    }
  }
}

/// Launchers put ranks in sessions of their own, out of reach of a signal to the group. As a
/// subreaper this process inherits them, generation by generation.
void end_descendants(double grace_seconds) {
  const auto start = steady_clock::now();
  for (pid_t reaped = 0; (reaped = waitpid(-1, nullptr, WNOHANG)) >= 0;) {
    if (reaped > 0) continue;
    if (seconds_since(start) > grace_seconds) kill_children();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

/// Hands each whole line that is waiting in a pipe to a handler, and keeps those it leaves.
class line_reader {
 public:
  line_reader(const supervisor::line_handler& on_line, std::string& rest)
      : on_line_(on_line), rest_(rest) {}

  /// Returns false at the end of the input, or if none is waiting.
  bool read_from(int descriptor) {
    char block[1 << 12];
    const ssize_t got = read(descriptor, block, sizeof block);
    for (ssize_t i = 0; i < got; ++i) {
      if (block[i] == '\n') {
        end_line();
      } else if (line_.size() < kept_output) {
        line_ += block[i];
      }
    }
    return got > 0;
  }

  void end_line() {
    if (on_line_ && on_line_(line_)) {
      last_progress_ = steady_clock::now();
    } else if (!line_.empty() && rest_.size() < kept_output) {
      rest_ += line_ + '\n';
    }
    line_.clear();
  }

  [[nodiscard]] double quiet_seconds() const { return seconds_since(last_progress_); }

 private:
  const supervisor::line_handler& on_line_;
  std::string& rest_;
  std::string line_;
  steady_clock::time_point last_progress_ = steady_clock::now();
};

}  // namespace

supervisor::supervisor() {
  sigemptyset(&taken_);
  std::signal(SIGCHLD, SIG_DFL);
  for (const int number : {SIGCHLD, SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action {};
    sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&taken_, number);  // Respect nohup.
  }
  sigprocmask(SIG_BLOCK, &taken_, &previous_);
  prctl(PR_SET_CHILD_SUBREAPER, 1);
}

supervisor::~supervisor() { sigprocmask(SIG_SETMASK, &previous_, nullptr); }

ending supervisor::run(const invocation& program, double patience, const line_handler& on_line) {
  const unique_fd signals(checked(signalfd(-1, &taken_, SFD_CLOEXEC | SFD_NONBLOCK), "signalfd"));
  pipe_ends output = make_pipe();
  pipe_ends starting = make_pipe();
  const pid_t child = checked(fork(), "fork");
  if (child == 0) become(program, output.write.get(), std::move(starting.write), previous_);
  output.write = {};
  starting.write = {};
  fcntl(output.read.get(), F_SETFL, O_NONBLOCK);

  // The child closes this pipe just before exec, so making its namespace is not on the clock.
  char nothing = 0;
  checked(static_cast<int>(read(starting.read.get(), &nothing, 1)), "read");
  const auto start = steady_clock::now();

  ending end;
  line_reader lines(on_line, end.output);
  pollfd watched[] = {{output.read.get(), POLLIN, 0}, {signals.get(), POLLIN, 0}};
  int stop_signal = 0;
  const auto take_signals = [&] {
    for (signalfd_siginfo info{}; read(signals.get(), &info, sizeof info) > 0;) {
      if (info.ssi_signo != SIGCHLD) stop_signal = static_cast<int>(info.ssi_signo);
    }
  };
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    const double left = patience - lines.quiet_seconds();
    end.hung = left <= 0;
    if (end.hung || stop_signal != 0) {
      kill(-child, SIGTERM);
      break;
    }
    poll(watched, std::size(watched), static_cast<int>(std::min(left, 60.0) * 1000) + 1);
    if (watched[0].revents != 0 && !lines.read_from(output.read.get())) watched[0].fd = -1;
    take_signals();
  }
  end.seconds = seconds_since(start);
  end.status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
  end_descendants(2);
  take_signals();  // A second one must not end this process before it has saved its results.
  if (stop_signal != 0) throw interrupted(stop_signal);
  while (lines.read_from(output.read.get())) continue;
  lines.end_line();
  return end;
}

bool supervisor::can_isolate() {
  const pid_t child = checked(fork(), "fork");
  if (child == 0) _exit(enter_loopback_namespace() ? 0 : 1);
  int status = 0;
  return waitpid(child, &status, 0) == child && status == 0;
}

}  // namespace onward::bench
