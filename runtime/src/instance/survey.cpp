#include "instance/survey.hpp"

#include <sched.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "process/launcher.hpp"
#include "support/encoding.hpp"
#include "support/notes.hpp"

namespace onward::detail {
namespace {

/// Above this size one rank asks about all and tells the rest, so questions do not grow squared.
constexpr int most_ranks_that_all_ask = 8;

std::string first_lines(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "re"),
                                                             &std::fclose);
  std::string text(4096, '\0');
  text.resize(file ? std::fread(text.data(), 1, text.size(), file.get()) : 0);
  return text;
}

std::vector<std::string> split_fields(const std::string& text, char separator) {
  std::vector<std::string> fields;
  for (std::size_t start = 0; start < text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    fields.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return fields;
}

int number_in(const std::string& text) { return std::strtol(text.c_str(), nullptr, 10); }

/// The cores' worth of time that this process's control groups allow.
int quota_in_cores() {
  double least = CPU_SETSIZE;
  const auto consider = [&](double quota, double period) {
    if (quota > 0 && period > 0) least = std::min(least, quota / period);
  };
  for (const std::string& line : split_fields(first_lines("/proc/self/cgroup"), '\n')) {
    if (!line.starts_with("0::/")) continue;
    for (std::string path = line.substr(3);; path.resize(path.rfind('/'))) {
      const auto limit = split_fields(first_lines("/sys/fs/cgroup" + path + "/cpu.max"), ' ');
      if (limit.size() == 2) consider(number_in(limit[0]), number_in(limit[1]));
      if (path.size() <= 1) break;
    }
  }
  consider(number_in(first_lines("/sys/fs/cgroup/cpu/cpu.cfs_quota_us")),
           number_in(first_lines("/sys/fs/cgroup/cpu/cpu.cfs_period_us")));
  return std::max(1, static_cast<int>(std::floor(least)));
}

/// The cpu_set_t of this process, without the zeros at its end.
std::string allowed_cores() {
  cpu_set_t cores;
  if (::sched_getaffinity(0, sizeof cores, &cores) != 0) std::memset(&cores, 0xff, sizeof cores);
  const std::string_view whole(reinterpret_cast<const char*>(&cores), sizeof cores);
  return std::string(whole.substr(0, whole.find_last_not_of('\0') + 1));
}

struct rank_place {
  std::string kernel;
  std::uint64_t network_namespace = 0;
  std::string host;
  std::string cores;
  int quota = 0;
  bool second_order = false;

  static auto fields(auto& p) {
    return std::tie(p.kernel, p.network_namespace, p.host, p.cores, p.quota, p.second_order);
  }
};

/// What keeps the ranks from having a core each.
enum class shortage : std::uint8_t { none, of_cores, of_quota };

struct kernel_load {
  cpu_set_t cores{};
  int quota = 0;
  int ranks = 0;

  void add(const rank_place& place) {
    cpu_set_t own{};
    place.cores.copy(reinterpret_cast<char*>(&own), sizeof own);
    CPU_OR(&cores, &cores, &own);
    quota = std::max(quota, place.quota);
    ++ranks;
  }
  [[nodiscard]] shortage lack() const {
    const int count = CPU_COUNT(&cores);
    if (ranks <= std::min(quota, count)) return shortage::none;
    return quota < count ? shortage::of_quota : shortage::of_cores;
  }
};

struct job_hosts {
  std::vector<int> host_of;  // For each rank. The next two are for each host.
  std::vector<std::string> names;
  std::vector<shortage> shortages;
  bool second_order = true;

  static auto fields(auto& h) { return std::tie(h.host_of, h.names, h.shortages, h.second_order); }
};

/// Hosts that share a kernel share its cores, as containers do.
job_hosts gather_hosts(launcher& link) {
  std::map<std::tuple<std::string, std::uint64_t, std::string>, int> numbers;
  std::map<std::string, kernel_load> kernels;
  std::vector<const kernel_load*> kernel_of_host;
  job_hosts hosts;
  for (int rank = 0; rank != link.size(); ++rank) {
    const auto place = decode<rank_place>(link.get(rank, "place"));
    kernel_load& kernel = kernels[place.kernel];
    kernel.add(place);
    const auto [host, fresh] = numbers.try_emplace(
        {place.kernel, place.network_namespace, place.host}, static_cast<int>(numbers.size()));
    if (fresh) {
      hosts.names.push_back(place.host);
      kernel_of_host.push_back(&kernel);
    }
    hosts.host_of.push_back(host->second);
    hosts.second_order &= place.second_order;
  }
  for (const kernel_load* kernel : kernel_of_host) hosts.shortages.push_back(kernel->lack());
  return hosts;
}

}  // namespace

void publish_place(launcher& link, bool second_order) {
  struct stat network_namespace {};
  ::stat("/proc/self/ns/net", &network_namespace);
  const std::string kernel = first_lines("/proc/sys/kernel/random/boot_id");
  link.put("place",
           encode(rank_place{kernel.empty() ? host_name() : kernel, network_namespace.st_ino,
                             host_name(), allowed_cores(), quota_in_cores(), second_order}));
  if (link.rank() != 0) return;
  std::string secret(sizeof(job_secret), '\0');
  if (::getrandom(secret.data(), secret.size(), 0) != std::ssize(secret)) {
    throw_system_failure("cannot make the job's secret");
  }
  link.put("secret", secret);
}

job_map survey_job(launcher& link, const std::function<void()>& fence) {
  job_hosts hosts;
  if (link.size() <= most_ranks_that_all_ask) {
    hosts = gather_hosts(link);
  } else {
    if (link.rank() == 0) link.put("hosts", encode(gather_hosts(link)));
    fence();
    hosts = decode<job_hosts>(link.get(0, "hosts"));
  }

  job_map map;
  map.rank = link.rank();
  map.size = link.size();
  const std::string secret = link.get(0, "secret");
  std::memcpy(map.secret.data(), secret.data(), std::min(secret.size(), map.secret.size()));
  const shortage here = hosts.shortages.at(hosts.host_of.at(map.rank));
  map.crowded = here != shortage::none;
  map.rationed = here == shortage::of_quota;
  map.second_order = hosts.second_order;
  map.host_of = std::move(hosts.host_of);
  map.host_names = std::move(hosts.names);
  return map;
}

}  // namespace onward::detail
