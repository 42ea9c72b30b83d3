// `onward doctor`: what this host can do, and under a launcher, whether the hosts reach each other.

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <memory>

#include <onward/job.hpp>

#include "commands.hpp"
#include "diagnosis/wording.hpp"
#include "observe/settings.hpp"
#include "path_check.hpp"
#include "support/notes.hpp"
#include "support/unique_fd.hpp"

namespace onward::tool {
namespace {

using severity = finding::severity;

struct finished_command {
  bool succeeded = false;
  std::string output;
};

finished_command run_and_capture(std::vector<std::string> words) {
  constexpr int silence_limit = 60'000;
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) detail::throw_system_failure("cannot make a pipe");
  const detail::unique_fd reading(ends[0]);
  detail::unique_fd writing(ends[1]);

  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  ::posix_spawn_file_actions_adddup2(&actions, writing.get(), STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, writing.get(), STDERR_FILENO);
  pid_t child = 0;
  const int refusal =
      ::posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  ::posix_spawn_file_actions_destroy(&actions);
  if (refusal != 0) return {false, words[0] + ": " + std::generic_category().message(refusal)};
  writing.reset();

  finished_command result;
  std::array<char, 4096> piece{};
  for (pollfd watched{reading.get(), POLLIN, 0};;) {
    if (::poll(&watched, 1, silence_limit) == 0) {
      ::kill(child, SIGKILL);
      result.output += "it did not finish within a minute";
      break;
    }
    const ssize_t got = ::read(reading.get(), piece.data(), piece.size());
    if (got <= 0) break;
    result.output.append(piece.data(), static_cast<std::size_t>(got));
  }
  int status = -1;
  result.succeeded = ::waitpid(child, &status, 0) == child && status == 0;
  return result;
}

/// Runs a job of two ranks that may use no other transport.
finding self_test(const std::string& transport) {
  auto [succeeded, output] =
      run_and_capture({own_mpiexec(), "-n", "2", "env", "ONWARD_TRANSPORTS=" + transport,
                       std::filesystem::read_symlink("/proc/self/exe"), "doctor", "--paths"});
  const std::size_t figures = output.find(" over " + transport + ": ");
  if (succeeded && figures != output.npos) {
    const std::size_t from = output.find(':', figures) + 2;
    return {severity::fact, "self-test",
            transport + " works: " + output.substr(from, output.find('\n', from) - from)};
  }
  while (output.ends_with('\n')) output.pop_back();
  return {severity::problem, "self-test", transport + " fails: " + output};
}

int print(const std::vector<finding>& findings) {
  for (const finding& each : findings) {
    const char* label = each.level == severity::problem   ? "PROBLEM: "
                        : each.level == severity::warning ? "warning: "
                                                          : "";
    std::printf("%-10s %s%s\n", each.topic.c_str(), label, each.text.c_str());
  }
  const auto problems = std::ranges::count(findings, severity::problem, &finding::level);
  const auto warnings = std::ranges::count(findings, severity::warning, &finding::level);
  std::printf("\n%s, %s\n", detail::diagnosis::counted(problems, "problem").c_str(),
              detail::diagnosis::counted(warnings, "warning").c_str());
  return problems == 0 ? 0 : 1;
}

int check_this_host() {
  host_report report = examine_host();
  if (std::ranges::count(report.findings, severity::problem, &finding::level) == 0) {
    std::vector<std::string> transports = detail::setting_list("ONWARD_TRANSPORTS");
    if (transports.empty()) {
      transports = {"shm", "tcp"};
      if (report.has_rdma) transports.emplace_back("verbs");
      if (report.has_libfabric) transports.emplace_back("ofi");
    }
    for (const std::string& transport : transports) report.findings.push_back(self_test(transport));
  }
  return print(report.findings);
}

int check_the_job(bool paths_only) {
  // Before the job has threads, because the examination forks.
  const host_report own = paths_only ? host_report{} : examine_host();
  job self;
  try {
    std::vector<finding> findings = gather_faults(self.world(), own.findings);
    for (finding& path : check_paths(self.world())) findings.push_back(std::move(path));
    return self.world().rank() == 0 ? print(findings) : 0;
  } catch (const error& failure) {
    self.abort(1, failure.what());
  }
}

bool under_a_launcher() {
  return std::ranges::any_of(std::array{"PMI_FD", "PMI_PORT", "PMIX_NAMESPACE"},
                             [](const char* name) { return std::getenv(name) != nullptr; });
}

}  // namespace

command doctor_command() {
  const auto paths_only = std::make_shared<bool>(false);
  return {
      "doctor",
      "Check what this host can do; under mpiexec, check the paths between hosts",
      {{"--paths", paths_only.get(), "Under mpiexec: do not examine the hosts themselves"}},
      [paths_only] { return under_a_launcher() ? check_the_job(*paths_only) : check_this_host(); }};
}

}  // namespace onward::tool
