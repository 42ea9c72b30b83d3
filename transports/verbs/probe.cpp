#include "probe.hpp"

#include <thread>

#include <fmt/format.h>

#include "adapter.hpp"
#include "verbs.hpp"

namespace onward::detail {
namespace verbs {
namespace {

void report_port(const port& each, verbs_report& report) {
  if (!each.problem.empty()) {
    (each.has_connections ? report.problems : report.facts)
        .push_back(each.name() + ": " + each.problem);
  }
  if (!each.context) return;
  std::string line = each.name() + ": " + std::string(describe(each.kind));
  line += each.attributes.state == IBV_PORT_ACTIVE ? ", active" : ", not active";
  if (each.kind == fabric::infiniband) line += ", LID " + std::to_string(each.attributes.lid);
  line += ", MTU " + std::to_string(bytes_in(each.attributes.active_mtu));
  if (!each.partitions.empty()) line += ", partition keys";
  for (const partition_entry entry : each.partitions) line += fmt::format(" {:#06x}", entry.key);
  if (each.numa_node >= 0) line += fmt::format(", NUMA node {}", each.numa_node);
  report.facts.push_back(line);
  for (const gid& entry : each.gids) report.facts.push_back(each.name() + ": " + describe(entry));
}

std::string describe_path_settings(const port& chosen, const options& settings) {
  if (chosen.kind == fabric::iwarp) return {};
  return fmt::format(", MTU {}, service level {}, {}", bytes_in(chosen.mtu), settings.service_level,
                     chosen.kind == fabric::roce
                         ? fmt::format("traffic class {}", settings.traffic_class)
                         : fmt::format("partition key {:#06x}", chosen.partition.key));
}

/// For a large job, with a rank on each of the host's processors.
void report_choice(const port& best, const options& settings, verbs_report& report) {
  const demand large{.peers = std::size_t{1} << 20,
                     .ranks_on_host = std::max(std::thread::hardware_concurrency(), 1U),
                     .pin_limit = settings.pin_limit,
                     .shared_queue = best.shared_queue};
  const pool_plan plan = pool_plan::fit(large, best.limits);
  adapter device(best, settings, pool_plan::fit({.shared_queue = best.shared_queue}, best.limits));
  report.facts.push_back(fmt::format("jobs use {}, with {} bytes inline and up to {} pinned ({}){}",
                                     best.name(), device.create_queue_pair().inline_limit,
                                     size_text(settings.pin_limit), settings.pin_limit_name,
                                     describe_path_settings(best, settings)));
  report.facts.push_back(fmt::format(
      "with {} ranks on this host, each has queue pairs for {} peers, and frames of {}; the "
      "adapter itself does {}",
      large.ranks_on_host, plan.most_connections, size_text(plan.buffer_size - max_overhead),
      best.has_atomics()       ? "put, get and atomics"
      : best.read_depth() != 0 ? "put and get"
                               : "no one-sided access"));

  if ((best.partition.key & full_member) == 0) {
    report.problems.push_back(
        fmt::format("{} is only a limited member of partition {:#06x}, and cannot reach another "
                    "such host; have the subnet manager make it a full member of one",
                    best.name(), best.partition.key));
  }
  if (best.kind == fabric::iwarp) {
    report.facts.emplace_back(
        "an offloaded iWARP port needs iwpmd, or its ports may clash with TCP's");
  }
  if (settings.pin_limit < std::size_t{64} << 20) {
    report.problems.push_back(
        "large messages will be copied, and large jobs will use TCP in part, as " +
        settings.pin_limit_name + " allows only " + size_text(settings.pin_limit) + "; raise it");
  }
  const char* obstacle = device.cache_obstacle();
  if (obstacle == nullptr && !page_watcher()) {
    obstacle =
        "the cache needs userfaultfd's write-protect mode (on Arm, Linux 6.10), and a seccomp "
        "profile that allows it";
  }
  if (settings.cache && obstacle != nullptr) {
    report.problems.push_back(
        fmt::format("memory will be registered afresh for each large message; {}", obstacle));
  }
}

}  // namespace
}  // namespace verbs

verbs_report probe_verbs() {
  verbs_report report;
  verbs::options settings = verbs::options::from_settings();
  try {
    const std::vector<verbs::port> ports = verbs::find_ports();
    for (const verbs::port& each : ports) verbs::report_port(each, report);
    directory pair({.size = 2, .host_of = {0, 1}}, {[](std::string_view, std::string_view) {}, {}});
    if (const opening trial = open_verbs(pair, settings); !trial.opened) {
      const bool explained = report.problems.size() == ports.size() && !ports.empty();
      if (trial.worth_mentioning && !explained) report.problems.push_back(trial.problem);
      return report;
    }
    const std::vector<verbs::port> chosen = verbs::choose_ports(ports, settings);
    settings.pin_limit /= chosen.size();
    if (chosen.size() > 1) settings.pin_limit_name = "a port's share of " + settings.pin_limit_name;
    verbs::report_choice(chosen.front(), settings, report);
    for (const verbs::port& each : std::span(chosen).subspan(1)) {
      report.facts.push_back("jobs also use " + each.name() +
                             verbs::describe_path_settings(each, settings));
    }
    report.usable = true;
  } catch (const verbs::unusable& failure) {
    report.problems.emplace_back(failure.what());
  }
  return report;
}

}  // namespace onward::detail
