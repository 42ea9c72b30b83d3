#include "host_check.hpp"

#include <dlfcn.h>
#include <linux/io_uring.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <sstream>

#include "observe/settings.hpp"
#include "ofi/ofi.hpp"
#include "process/address.hpp"
#include "shm/attach.hpp"
#include "support/membarrier.hpp"
#include "support/notes.hpp"
#include "support/unique_fd.hpp"
#include "verbs/probe.hpp"

namespace onward::tool {
namespace {

using enum finding::severity;
using findings = std::vector<finding>;

void examine_system(findings& found) {
  utsname system{};
  ::uname(&system);
  cpu_set_t cores{};
  const bool known = ::sched_getaffinity(0, sizeof cores, &cores) == 0;
  found.push_back({fact, "host",
                   detail::host_name() + ", Linux " + system.release + " on " + system.machine +
                       (known ? ", " + std::to_string(CPU_COUNT(&cores)) + " usable cores" : "")});

  const auto show = [](rlim_t value, rlim_t unit) {
    return value == RLIM_INFINITY ? "unlimited" : std::to_string(value / unit);
  };
  rlimit locked{};
  rlimit files{};
  ::getrlimit(RLIMIT_MEMLOCK, &locked);
  ::getrlimit(RLIMIT_NOFILE, &files);
  found.push_back({fact, "limits",
                   "ulimit -l " + show(locked.rlim_cur, 1024) + " (hard " +
                       show(locked.rlim_max, 1024) + "), ulimit -n " + show(files.rlim_cur, 1) +
                       " (hard " + show(files.rlim_max, 1) + ')'});
  if (files.rlim_max < 1024) {
    found.push_back({warning, "limits",
                     "a rank needs a descriptor for each peer that it reaches over TCP; for large "
                     "jobs, raise the hard limit on open files (ulimit -Hn)"});
  }
}

/// Returns whether all have values that make sense.
bool examine_settings(findings& found) {
  for (const detail::setting& each : detail::all_settings()) {
    const std::string name(each.name);
    if (const char* value = std::getenv(name.c_str())) {
      found.push_back({fact, "settings", name + '=' + value});
    }
  }
  try {
    for (std::string& doubt : detail::check_settings()) {
      found.push_back({warning, "settings", std::move(doubt)});
    }
    return true;
  } catch (const std::runtime_error& failure) {
    found.push_back({problem, "settings", failure.what()});
    return false;
  }
}

/// A child attaches to this process, which Yama restricts just as it does between two ranks.
bool attach_works() {
  const detail::shm::attach_offer self;
  const pid_t child = ::fork();
  if (child == 0) ::_exit(detail::shm::can_attach(self.identity()) ? 0 : 1);
  int status = -1;
  return child > 0 && ::waitpid(child, &status, 0) == child && status == 0;
}

void examine_kernel(findings& found) {
  const auto offer = [&](bool works, const char* feature, const char* otherwise) {
    found.push_back({works ? fact : warning, "kernel",
                     feature + (works ? " works" : std::string(" is refused, so ") + otherwise)});
  };
  offer(attach_works(), "cross-memory attach",
        "a large message to a rank that computes is copied twice; set kernel.yama.ptrace_scope to "
        "1 or 0, or in a container allow process_vm_writev (--cap-add SYS_PTRACE)");
  io_uring_params parameters{};
  const detail::unique_fd ring(static_cast<int>(::syscall(SYS_io_uring_setup, 1, &parameters)));
  // TCP uses epoll by default, so a refusal costs nothing.
  found.push_back({fact, "kernel",
                   ring ? "io_uring works"
                        : "io_uring is refused, which matters only with ONWARD_TCP_IO=uring; to "
                          "allow it, set kernel.io_uring_disabled to 0, or change the container's "
                          "seccomp profile"});
  offer(detail::membarrier(MEMBARRIER_CMD_REGISTER_GLOBAL_EXPEDITED) &&
            detail::membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED),
        "membarrier",
        "each small message pays for a lock and a fence; use Linux 4.16 or later, and allow the "
        "call in the seccomp profile");
}

void examine_interfaces(findings& found) {
  const auto all = detail::net::local_interfaces();
  std::vector<detail::net::interface_address> chosen;
  try {
    chosen = detail::net::select_interfaces(all, detail::setting_text("ONWARD_TCP_INTERFACES"));
  } catch (const std::runtime_error& failure) {
    found.push_back({problem, "network", failure.what()});
  }
  bool reaches_out = false;
  for (const auto& each : all) {
    const bool used = !each.address.loopback() && std::ranges::any_of(chosen, [&](const auto& c) {
      return c.address == each.address;
    });
    reaches_out |= used;
    found.push_back({fact, "network",
                     each.name + ' ' + each.address.text() + '/' + std::to_string(each.prefix) +
                         (used ? ", offered to other hosts" : "")});
  }
  if (!reaches_out) {
    found.push_back({warning, "network",
                     "no interface leads to other hosts; for jobs on several, bring one up, and "
                     "check ONWARD_TCP_INTERFACES"});
  }
}

/// Takes a transport's report on itself. Returns whether it is usable.
bool add_probe(findings& found, const char* topic, const auto& report) {
  for (const std::string& line : report.facts) found.push_back({fact, topic, line});
  for (const std::string& line : report.problems) found.push_back({warning, topic, line});
  return report.usable;
}

bool examine_rdma(findings& found) {
  const detail::verbs_report report = detail::probe_verbs();
  if (report.facts.empty() && report.problems.empty()) found.push_back({fact, "rdma", "no device"});
  return add_probe(found, "rdma", report);
}

std::string find_in_path(const std::string& program) {
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "");
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string candidate = std::filesystem::path(folder) / program;
    if (::access(candidate.c_str(), X_OK) == 0) return candidate;
  }
  return {};
}

void examine_launchers(findings& found) {
  const std::string own = own_mpiexec();
  if (::access(own.c_str(), X_OK) == 0) {
    found.push_back({fact, "launchers", own + " (Onward's)"});
  } else {
    found.push_back({problem, "launchers", own + " is missing; install Onward again"});
  }
  for (const char* name : {"mpiexec", "mpiexec.hydra", "prterun", "srun", "ssh"}) {
    const std::string other = find_in_path(name);
    std::error_code ignored;
    if (other.empty() || std::filesystem::equivalent(other, own, ignored)) continue;
    const bool shadows = std::strcmp(name, "mpiexec") == 0;
    found.push_back(
        {fact, "launchers", other + (shadows ? " (not Onward's, and first in PATH)" : "")});
  }
  const bool has_pmix = ::dlopen("libpmix.so.2", RTLD_LAZY) != nullptr;
  const bool needs_pmix = !find_in_path("prterun").empty();
  found.push_back({has_pmix || !needs_pmix ? fact : warning, "launchers",
                   has_pmix ? "the PMIx library loads"
                            : "no PMIx library, which prterun and srun --mpi=pmix need (Debian: "
                              "libpmix2)"});
}

}  // namespace

std::string own_mpiexec() {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename("mpiexec");
}

host_report examine_host() {
  host_report report;
  examine_system(report.findings);
  const bool settings_are_sound = examine_settings(report.findings);
  examine_kernel(report.findings);
  if (settings_are_sound) {
    examine_interfaces(report.findings);
    report.has_rdma = examine_rdma(report.findings);
    report.has_libfabric = add_probe(report.findings, "libfabric", detail::probe_ofi());
  }
  examine_launchers(report.findings);
  return report;
}

}  // namespace onward::tool
