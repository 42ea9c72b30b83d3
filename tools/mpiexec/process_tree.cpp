#include "process_tree.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <span>

#include "failure.hpp"

namespace onward::mpiexec {
namespace {

struct process_facts {
  pid_t parent;
  pid_t group;
  bool exiting;
};

std::optional<process_facts> facts_of(pid_t pid) {
  constexpr unsigned long exiting_flag = 4;  // The kernel's PF_EXITING.
  const std::string stat = read_file("/proc/" + std::to_string(pid) + "/stat").value_or("");
  const words fields = split(stat.substr(stat.rfind(')') + 1), " ");
  if (fields.size() < 7) return std::nullopt;
  return process_facts{to_int(fields[1]).value_or(0), to_int(fields[2]).value_or(0),
                       (std::stoul(fields[6]) & exiting_flag) != 0};
}

// A /proc of another pid namespace would name other processes.
bool proc_is_ours() { return real_path("/proc/self") == "/proc/" + std::to_string(::getpid()); }

bool has_children() {
  siginfo_t info{};
  return ::waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

rlimit raise_descriptor_limit() {
  rlimit limit{};
  checked(::getrlimit(RLIMIT_NOFILE, &limit), "read ulimit -n");
  const rlimit raised{limit.rlim_max, limit.rlim_max};
  ::setrlimit(RLIMIT_NOFILE, &raised);
  return limit;
}

// The guard hears a rank's pid when it starts, and its negative when it has gone. It must not
// allocate: another thread may have held the allocator's lock when it was cloned.
[[noreturn]] void guard_job(int line, pid_t* table) {
  std::span<pid_t> ranks(table, 0);
  sigset_t all;
  ::sigfillset(&all);
  ::sigprocmask(SIG_SETMASK, &all, nullptr);
  ::setpgid(0, 0);
  ::prctl(PR_SET_NAME, detail::pmi::guard_name);
  ::dup2(line, STDIN_FILENO);
  if (::close_range(STDOUT_FILENO, UINT_MAX, 0) != 0) {
    for (int fd = STDOUT_FILENO; fd <= line + 1; ++fd) ::close(fd);
  }
  for (pid_t news = 0; ::read(STDIN_FILENO, &news, sizeof news) == sizeof news;) {
    const auto entry = std::ranges::find(ranks, news > 0 ? 0 : -news);
    if (entry != ranks.end()) *entry = std::max(news, 0);
    if (entry == ranks.end() && news > 0 && ranks.size() < max_ranks) {
      ranks = {table, ranks.size() + 1};
      ranks.back() = news;
    }
  }
  const auto signal_job = [&](int number) {
    for (const pid_t rank : ranks) {
      if (rank != 0) ::kill(-rank, number);  // If it has made a group of its own.
    }
    ::kill(0, number);
  };
  signal_job(SIGTERM);
  signal_job(SIGCONT);
  ::sleep(grace_seconds);
  signal_job(SIGKILL);
  ::_exit(0);
}

void tell_guard(const unique_fd& line, pid_t news) {
  [[maybe_unused]] const ssize_t count = ::write(line.get(), &news, sizeof news);
}

// Small enough to cross a pipe in one piece.
struct spawn_error {
  int code;
  std::array<char, 256> action;
};

}  // namespace

process_tree::process_tree(const sigset_t& signal_mask)
    : signal_mask_(signal_mask), descriptor_limit_(raise_descriptor_limit()) {
  if (has_children()) {
    for (const member& child : descendants()) bystanders_.push_back(child.pid);
  }
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);

  // With no exit signal the guard is invisible to wait(), so "no children" means no job left.
  pipe_ends line = make_pipe();
  const auto table = std::make_unique_for_overwrite<pid_t[]>(max_ranks);
  guard_ = static_cast<pid_t>(::syscall(SYS_clone, 0, 0, 0, 0, 0));
  if (guard_ < 0) {
    // QEMU's user mode makes only ordinary children.
    guard_ = bystanders_.emplace_back(checked(::fork(), "start a process"));
  }
  if (guard_ == 0) {
    line.write.reset();
    guard_job(line.read.get(), table.get());
  }
  ::setpgid(guard_, guard_);
  guard_line_ = std::move(line.write);
}

process_tree::~process_tree() {
  if (!is_empty()) signal(SIGKILL);
  ::kill(guard_, SIGKILL);
  ::waitpid(guard_, nullptr, __WALL);
}

pid_t process_tree::start_helper(const helper_request& request) {
  std::vector<char*> arguments = c_strings(request.arguments);
  const pipe_ends input = make_pipe();
  checked(::write(input.write.get(), request.input.data(), request.input.size()), "fill a pipe");
  const pid_t pid = checked(::fork(), "start a process");
  if (pid != 0) return bystanders_.emplace_back(pid);

  // Ctrl-C is for mpiexec, which passes it on.
  if (!request.in_foreground) ::setpgid(0, 0);
  if (request.in_foreground) std::signal(SIGINT, SIG_IGN);
  ::dup2(input.read.get(), STDIN_FILENO);
  ::dup2(STDERR_FILENO, STDOUT_FILENO);
  if (!request.variable.empty()) ::putenv(const_cast<char*>(request.variable.c_str()));
  ::setrlimit(RLIMIT_NOFILE, &descriptor_limit_);
  ::sigprocmask(SIG_SETMASK, &signal_mask_, nullptr);
  ::execvp(arguments[0], arguments.data());
  ::_exit(exit_status::cannot_execute);
}

void process_tree::prepare_spawns(std::size_t ranks) {
  const rlim_t needed = 5 * ranks + 24;
  if (descriptor_limit_.rlim_max < needed) {
    throw failure(std::to_string(ranks) + " ranks on " + this_host() + " need " +
                      std::to_string(needed) + " open files, but ulimit -Hn is " +
                      std::to_string(descriptor_limit_.rlim_max) +
                      "; raise it, or start fewer ranks there",
                  exit_status::failed);
  }
  spawn_errors_ = make_pipe();
  make_nonblocking(spawn_errors_.write);
}

pid_t process_tree::spawn(const spawn_request& request) {
  std::vector<char*> arguments = c_strings(request.arguments);
  std::vector<char*> environment = c_strings(request.environment);
  const pid_t pid = checked(::fork(), "start a rank");
  if (pid == 0) become_rank(request, arguments.data(), environment.data());
  ::setpgid(pid, guard_);  // The child does the same: either may run first.
  tell_guard(guard_line_, pid);
  return pid;
}

void process_tree::become_rank(const spawn_request& request, char** arguments,
                               char** environment) const {
  const auto require = [&](bool succeeded, const char* action, const std::string& object) {
    if (succeeded) return;
    spawn_error error{errno, {}};
    std::snprintf(error.action.data(), error.action.size(), "%s %s", action, object.c_str());
    [[maybe_unused]] const ssize_t count = ::write(spawn_errors_.write.get(), &error, sizeof error);
    ::_exit(exit_status::cannot_execute);
  };
  ::setpgid(0, guard_);
  require(::dup2(request.input.get(), STDIN_FILENO) >= 0 &&
              ::dup2(request.output.get(), STDOUT_FILENO) >= 0 &&
              ::dup2(request.errors.get(), STDERR_FILENO) >= 0 &&
              ::fcntl(request.pmi.get(), F_SETFD, 0) == 0,
          "pass descriptors to", request.path);
  require(request.directory.empty() || ::chdir(request.directory.c_str()) == 0, "enter",
          request.directory);
  if (!request.cpus.empty()) {
    const std::string list = describe_cpus(request.cpus);
    require(bind_to_cpus(request.cpus), "bind a rank to the CPUs", list);
  }
  ::setrlimit(RLIMIT_NOFILE, &descriptor_limit_);
  ::sigprocmask(SIG_SETMASK, &signal_mask_, nullptr);
  ::execvpe(request.path.c_str(), arguments, environment);
  require(false, errno == ENOENT ? "find the interpreter of" : "run", request.path);
  std::abort();
}

void process_tree::confirm_spawns() {
  spawn_errors_.write.reset();
  spawn_error error{};
  if (::read(spawn_errors_.read.get(), &error, sizeof error) != sizeof error) return;
  const char* cure =
      error.code == ENOENT ? "; check its first line, also for a Windows line end" : "";
  throw failure("cannot " + std::string(error.action.data()) + " on " + this_host() + ": " +
                    std::strerror(error.code) + cure,
                exit_status::cannot_execute);
}

std::vector<process_tree::member> process_tree::descendants() const {
  std::multimap<pid_t, member> children;
  const std::unique_ptr<DIR, int (*)(DIR*)> proc(proc_is_ours() ? ::opendir("/proc") : nullptr,
                                                 ::closedir);
  while (const dirent* entry = proc ? ::readdir(proc.get()) : nullptr) {
    const pid_t pid = to_int(entry->d_name).value_or(0);
    if (pid == 0 || pid == guard_ || std::ranges::count(bystanders_, pid) != 0) continue;
    if (const auto facts = facts_of(pid)) children.insert({facts->parent, {pid, facts->group}});
  }
  std::vector<member> found;
  const auto add_children_of = [&](pid_t parent) {
    while (auto child = children.extract(parent)) found.push_back(child.mapped());
  };
  add_children_of(::getpid());
  for (std::size_t i = 0; i < found.size(); ++i) add_children_of(found[i].pid);
  return found;
}

void process_tree::signal(int number) const {
  ::kill(-guard_, number);
  for (const member& each : descendants()) {
    if (each.group != guard_) ::kill(each.pid, number);
  }
}

std::optional<exited_process> process_tree::reap() {
  int status = 0;
  const pid_t pid = ::waitpid(-1, &status, WNOHANG);
  if (pid <= 0) return std::nullopt;
  std::erase(bystanders_, pid);
  tell_guard(guard_line_, -pid);
  return exited_process{pid, status};
}

bool process_tree::is_empty() const {
  return !has_children() || (!bystanders_.empty() && descendants().empty());
}

bool process_tree::is_exiting(pid_t pid) {
  const auto facts = facts_of(pid);
  return facts && facts->parent == ::getpid() && facts->exiting;
}

}  // namespace onward::mpiexec
