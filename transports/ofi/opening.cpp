// When the transport is opened, and what `onward doctor` says of it.

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <fmt/std.h>

#include "observe/settings.hpp"
#include "ofi/ofi.hpp"
#include "ofi/ofi_transport.hpp"
#include "process/handshake.hpp"

namespace onward::detail {
namespace {

/// A provider over sockets never displaces Onward's own TCP, unless that is ruled out.
bool ofi_needs_hardware() {
  const std::vector<std::string> named = setting_list("ONWARD_TRANSPORTS");
  return std::ranges::count(named, "ofi") == 0 || std::ranges::count(named, "tcp") != 0;
}

/// The Omni-Path providers keep jobs apart by a UUID, which they read from the environment.
void give_job_uuid(const job_secret& secret) {
  const job_secret derived = net::derive_secret(secret, net::service::ofi);
  const auto hex = [&](std::size_t first, std::size_t count) {
    return fmt::format("{:02x}", fmt::join(std::span(derived).subspan(first, count), ""));
  };
  const std::string uuid =
      fmt::format("{}-{}-{}-{}-{}", hex(0, 4), hex(4, 2), hex(6, 2), hex(8, 2), hex(10, 6));
  for (const char* variable : {"FI_OPX_UUID", "FI_PSM2_UUID", "FI_PSM3_UUID"}) {
    ::setenv(variable, uuid.c_str(), 0);
  }
}

std::string abilities_of(const ofi::endpoint& port) {
  return fmt::format("{}, and {}",
                     port.has_atomics()      ? "remote memory with atomics"
                     : port.kind().has_rma() ? "remote memory without atomics"
                                             : "no remote memory",
                     port.wait_descriptor() < 0 ? "no descriptor to sleep on" : "sleeps");
}

}  // namespace

opening open_ofi(const open_request& request) {
  const bool hardware_only = ofi_needs_hardware();
  const bool wanted = !hardware_only || (!request.better_is_open && ofi::hardware_is_likely());
  opening result;
  std::string address;
  try {
    if (wanted) {
      give_job_uuid(request.peers.job().secret);
      ofi::offer chosen = ofi::choose_offer(ofi::find_offers(), request.peers.job(), hardware_only);
      result.problem = fmt::format("{} on {}: ", chosen.provider(), chosen.device());
      auto opened = std::make_unique<ofi::ofi_transport>(std::move(chosen), request.peers);
      address = opened->address();
      result = {std::move(opened)};
    }
  } catch (const ofi::unusable& failure) {
    // Intel MPI's users ask for libfabric by habit, so only an adapter that fails is news.
    result.worth_mentioning = !result.problem.empty() || !setting_flag("ONWARD_PREFER_OFI");
    result.problem += failure.what();
  }
  request.peers.publish(ofi::address_key, address);
  return result;
}

ofi_report probe_ofi() {
  ofi_report report;
  bool expected = !ofi_needs_hardware();
  try {
    const std::uint32_t version = ofi::load_library().version();
    std::vector<ofi::offer> offers = ofi::find_offers();
    std::map<std::string, std::set<std::string>> devices;
    for (const ofi::offer& each : offers) {
      devices[std::string(each.provider())].emplace(each.device());
      expected |= each.is_hardware();
    }
    report.facts.push_back(fmt::format("version {}.{}", FI_MAJOR(version), FI_MINOR(version)));
    for (const auto& [provider, names] : devices) {
      report.facts.push_back(fmt::format("provider {} on {}", provider, fmt::join(names, ", ")));
    }
    if (!expected) {
      report.facts.emplace_back(
          "none is for an adapter, so only ONWARD_TRANSPORTS=shm,ofi uses it, between hosts");
      return report;
    }
    const directory two_hosts(job_map{.size = 2, .host_of = {0, 1}, .host_names = {"", ""}});
    const ofi::ofi_transport trial(ofi::choose_offer(std::move(offers), two_hosts.job(), false),
                                   two_hosts);
    const ofi::offer& chosen = trial.port().kind();
    report.facts.push_back(fmt::format("a job would take {} on {}, which has {}", chosen.provider(),
                                       chosen.device(), abilities_of(trial.port())));
    report.usable = true;
  } catch (const ofi::unusable& failure) {
    (expected ? report.problems : report.facts).emplace_back(failure.what());
  }
  return report;
}

}  // namespace onward::detail
