#include "probe.hpp"

#include "adapter.hpp"
#include "verbs.hpp"

namespace onward::detail {
namespace verbs {
namespace {

void report_port(const port& each, verbs_report& report) {
  if (!each.problem.empty()) report.problems.push_back(each.name() + ": " + each.problem);
  if (!each.context) return;
  std::string line = each.name() + ": " + std::string(describe(each.kind));
  line += each.attributes.state == IBV_PORT_ACTIVE ? ", active" : ", not active";
  if (each.kind == fabric::infiniband) line += ", LID " + std::to_string(each.attributes.lid);
  report.facts.push_back(line + ", MTU " + std::to_string(128 << each.attributes.active_mtu));
  for (const gid& entry : each.gids) report.facts.push_back(each.name() + ": " + describe(entry));
}

void report_choice(const port& best, const options& settings, verbs_report& report) {
  adapter device(best, settings, pool_plan::fit(1, best.limits, 0));
  report.facts.push_back("jobs use " + best.name() + ", with " +
                         std::to_string(device.create_queue_pair().inline_limit) +
                         " bytes inline and up to " + size_text(settings.pin_limit) + " pinned (" +
                         settings.pin_limit_name + ")");
  if (settings.pin_limit < std::size_t{64} << 20) {
    report.problems.push_back("large messages will be copied, as " + settings.pin_limit_name +
                              " allows only " + size_text(settings.pin_limit) + "; raise it");
  }
  if (settings.cache &&
      (device.api().is_fork_initialized() != IBV_FORK_UNNEEDED || !page_watcher())) {
    report.problems.emplace_back(
        "memory will be registered afresh for each large message; the cache needs Linux 5.12 or "
        "later, and a seccomp profile that allows userfaultfd");
  }
}

}  // namespace
}  // namespace verbs

verbs_report probe_verbs() {
  verbs_report report;
  const verbs::options settings = verbs::options::from_settings();
  try {
    const std::vector<verbs::port> ports = verbs::find_ports();
    for (const verbs::port& each : ports) verbs::report_port(each, report);
    directory pair({.size = 2, .host_of = {0, 1}}, {[](std::string_view, std::string_view) {}, {}});
    if (const opening trial = open_verbs(pair, settings); !trial.opened) {
      const bool explained = report.problems.size() == ports.size() && !ports.empty();
      if (trial.worth_mentioning && !explained) report.problems.push_back(trial.problem);
      return report;
    }
    verbs::report_choice(verbs::choose_port(ports, settings), settings, report);
    report.usable = true;
  } catch (const verbs::unusable& failure) {
    report.problems.emplace_back(failure.what());
  }
  return report;
}

}  // namespace onward::detail
