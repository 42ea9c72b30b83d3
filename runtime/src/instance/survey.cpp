#include "instance/survey.hpp"

#include <sched.h>
#include <sys/random.h>
#include <sys/stat.h>

#include <algorithm>
#include <bitset>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <memory>
#include <string>

#include "process/launcher.hpp"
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

/// One hexadecimal digit for each four cores that this process may run on.
std::string allowed_cores() {
  cpu_set_t cores;
  if (::sched_getaffinity(0, sizeof cores, &cores) != 0) std::memset(&cores, 0xff, sizeof cores);
  std::string digits;
  for (int first = 0; first < CPU_SETSIZE; first += 4) {
    unsigned four = 0;
    for (int i = 0; i != 4; ++i) four |= CPU_ISSET(first + i, &cores) ? 1U << i : 0U;
    digits.push_back("0123456789abcdef"[four]);
  }
  digits.resize(digits.find_last_not_of('0') + 1);
  return digits;
}

struct kernel_load {
  std::bitset<CPU_SETSIZE> cores;
  int quota = 0;
  int ranks = 0;

  void add_rank(const std::string& digits, int its_quota) {
    for (std::size_t bit = 0; bit < std::min(4 * digits.size(), cores.size()); ++bit) {
      const std::size_t four = std::string_view("0123456789abcdef").find(digits[bit / 4]);
      if ((four >> bit % 4 & 1U) != 0) cores.set(bit);
    }
    quota = std::max(quota, its_quota);
    ++ranks;
  }
  /// 0 if each rank has a core; otherwise 1, or 2 if a quota is what limits them.
  [[nodiscard]] char shortage() const {
    const auto count = static_cast<int>(cores.count());
    return ranks <= std::min(quota, count) ? '0' : quota < count ? '2' : '1';
  }
};

/// The hosts as lines: first the host of each rank, then for each host its shortage of cores
/// and its name, and last the vote. Hosts that share a kernel share its cores, as containers do.
std::string gather_hosts(launcher& link) {
  std::map<std::string, std::size_t> numbers;
  std::map<std::string, kernel_load> kernels;
  std::vector<std::pair<const kernel_load*, std::string>> hosts;
  std::string text;
  bool second_order = true;
  for (int rank = 0; rank != link.size(); ++rank) {
    std::vector<std::string> place = split_fields(link.get(rank, "place"), '\n');
    place.resize(6);
    second_order &= place[5] == "1";
    kernel_load& kernel = kernels[place[0]];
    kernel.add_rank(place[3], number_in(place[4]));
    const auto [host, fresh] = numbers.emplace(place[0] + place[1] + ' ' + place[2], hosts.size());
    if (fresh) hosts.emplace_back(&kernel, place[2]);
    text += std::to_string(host->second) + ' ';
  }
  for (const auto& [kernel, name] : hosts) text += std::string{'\n', kernel->shortage()} + name;
  return text + (second_order ? "\n1" : "\n0");
}

}  // namespace

void publish_place(launcher& link, bool second_order) {
  struct stat network_namespace {};
  ::stat("/proc/self/ns/net", &network_namespace);
  const std::string kernel = first_lines("/proc/sys/kernel/random/boot_id").substr(0, 36);
  link.put("place", (kernel.empty() ? host_name() : kernel) + '\n' +
                        std::to_string(network_namespace.st_ino) + '\n' + host_name() + '\n' +
                        allowed_cores() + '\n' + std::to_string(quota_in_cores()) +
                        (second_order ? "\n1" : "\n0"));
  if (link.rank() != 0) return;
  std::string secret(sizeof(job_secret), '\0');
  if (::getrandom(secret.data(), secret.size(), 0) != std::ssize(secret)) {
    throw_system_failure("cannot make the job's secret");
  }
  link.put("secret", secret);
}

job_map survey_job(launcher& link, const std::function<void()>& fence) {
  std::string hosts;
  if (link.size() <= most_ranks_that_all_ask) {
    hosts = gather_hosts(link);
  } else {
    if (link.rank() == 0) link.put("hosts", gather_hosts(link));
    fence();
    hosts = link.get(0, "hosts");
  }

  job_map map;
  map.rank = link.rank();
  map.size = link.size();
  const std::string secret = link.get(0, "secret");
  std::memcpy(map.secret.data(), secret.data(), std::min(secret.size(), map.secret.size()));
  std::vector<std::string> lines = split_fields(hosts, '\n');
  map.second_order = lines.at(lines.size() - 1) == "1";
  lines.pop_back();
  std::vector<int> host_of;
  for (const std::string& host : split_fields(lines.at(0), ' ')) host_of.push_back(number_in(host));
  map.host_of = std::move(host_of);
  std::vector<std::string> names;
  for (std::size_t i = 1; i != lines.size(); ++i) names.push_back(lines[i].substr(1));
  map.host_names = std::move(names);
  const char shortage = lines.at(1 + map.host_of.at(map.rank)).at(0);
  map.crowded = shortage != '0';
  map.rationed = shortage == '2';
  return map;
}

}  // namespace onward::detail
