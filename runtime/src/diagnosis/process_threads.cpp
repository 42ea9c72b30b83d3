#include "diagnosis/process_threads.hpp"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <vector>

#include "support/threads.hpp"

namespace onward::detail::diagnosis {
namespace {

using std::chrono::nanoseconds;

struct task_facts {
  char state = 0;
  std::uint64_t flags = 0;
  std::uint64_t ticks = 0;  // With those of the children that it has waited for.
};

/// See proc_pid_stat(5).
task_facts read_task(const std::string& folder) {
  std::string line;
  std::getline(std::ifstream(folder + "/stat"), line, '\0');
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  task_facts facts;
  fields >> facts.state;
  std::int64_t value = 0;
  for (int field = 4; field <= 17 && fields >> value; ++field) {
    if (field == 9) facts.flags = value;
    if (field >= 14) facts.ticks += value;
  }
  return facts;
}

std::vector<std::string> threads_of(const std::string& process) {
  std::vector<std::string> folders;
  std::error_code failure;
  for (std::filesystem::directory_iterator each("/proc/" + process + "/task", failure), end;
       each != end; each.increment(failure)) {
    folders.push_back(each->path());
  }
  return folders;
}

std::uint64_t ticks_below(const std::string& process) {
  std::uint64_t ticks = 0;
  for (const std::string& thread : threads_of(process)) {
    std::ifstream children(thread + "/children");
    for (std::string child; children >> child;) {
      ticks += read_task("/proc/" + child).ticks + ticks_below(child);
    }
  }
  return ticks;
}

}  // namespace

std::optional<std::size_t> count_application_threads() {
  constexpr std::uint64_t io_worker = 0x10;  // PF_IO_WORKER: a thread of io_uring.
  const std::vector<std::string> folders = threads_of("self");
  const auto own = service_threads();
  std::size_t application = 0;
  for (const std::string& folder : folders) {
    if (own.contains(std::stoi(folder.substr(folder.rfind('/') + 1)))) continue;
    const task_facts task = read_task(folder);
    if (task.state == 0) return std::nullopt;
    if (task.state != 'Z' && (task.flags & io_worker) == 0) ++application;
  }
  // A listing can miss threads that come and go meanwhile, but the count of links is exact.
  struct stat folder {};
  if (::stat("/proc/self/task", &folder) != 0 || folder.st_nlink != folders.size() + 2) {
    return std::nullopt;
  }
  return application;
}

char state_of_thread(pid_t thread) {
  return read_task("/proc/self/task/" + std::to_string(thread)).state;
}

nanoseconds read_clock(clockid_t clock) noexcept {
  timespec time{};
  ::clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

nanoseconds application_time() {
  nanoseconds own{};
  for (const auto& [thread, clock] : service_threads()) own += read_clock(clock);
  return read_clock(CLOCK_PROCESS_CPUTIME_ID) - own;
}

nanoseconds time_of_children() {
  rusage ended{};
  ::getrusage(RUSAGE_CHILDREN, &ended);
  const nanoseconds tick = nanoseconds(std::chrono::seconds(1)) / ::sysconf(_SC_CLK_TCK);
  return std::chrono::seconds(ended.ru_utime.tv_sec + ended.ru_stime.tv_sec) +
         std::chrono::microseconds(ended.ru_utime.tv_usec + ended.ru_stime.tv_usec) +
         static_cast<std::int64_t>(ticks_below("self")) * tick;
}

std::uint64_t storage_traffic() noexcept {
  constexpr std::uint64_t block = 512;
  rusage all{};
  rusage own{};
  ::getrusage(RUSAGE_THREAD, &own);
  ::getrusage(RUSAGE_SELF, &all);
  return block * (all.ru_inblock + all.ru_oublock - own.ru_inblock - own.ru_oublock);
}

}  // namespace onward::detail::diagnosis
