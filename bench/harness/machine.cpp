#include "machine.hpp"

#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <limits>

#include <fmt/core.h>

#include "files.hpp"
#include "text.hpp"

namespace onward::bench {
namespace {

std::string processor_name() {
  for (const std::string& line : split(read_file("/proc/cpuinfo"), '\n')) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "unknown";
}

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  char text[32];
  return {text, std::strftime(text, sizeof text, "%F %T UTC", gmtime_r(&now, &parts))};
}

std::string settings_in_force() {
  std::string text;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (std::string_view(*entry).starts_with("ONWARD_")) text.append(" ").append(*entry);
  }
  return text.empty() ? "defaults" : text.substr(1);
}

}  // namespace

int usable_cores() {
  cpu_set_t cores;
  if (sched_getaffinity(0, sizeof cores, &cores) == 0) return CPU_COUNT(&cores);
  return static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
}

bool has_rdma_device() {
  std::error_code absent;
  return !std::filesystem::is_empty("/sys/class/infiniband", absent) && !absent;
}

int competing_threads() {
  int least = std::numeric_limits<int>::max();
  for (int look = 0; look < 5; ++look) {
    usleep(5000);
    const int running = std::stoi(split(read_file("/proc/loadavg"), ' ').at(3));  // "RUNNING/ALL"
    least = std::min(least, std::max(running - 1, 0));
  }
  return least;
}

std::vector<std::pair<std::string, std::string>> describe_machine() {
  utsname system{};
  uname(&system);
  const double bytes = static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return {
      {"host", system.nodename},
      {"date", utc_now()},
      {"processor", processor_name()},
      {"cores", std::to_string(usable_cores())},
      {"memory", fmt::format("{:.0f} GiB", bytes / (1 << 30))},
      {"kernel", fmt::format("{} {} {}", system.sysname, system.release, system.machine)},
      {"load", fmt::format("{} other threads running", competing_threads())},
      {"settings", settings_in_force()},
  };
}

}  // namespace onward::bench
