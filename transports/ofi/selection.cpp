#include "ofi/selection.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <tuple>

#include <fmt/format.h>

#include "observe/settings.hpp"
#include "process/address.hpp"

namespace onward::detail::ofi {
namespace {

/// The provider under any layers, such as "verbs" in "verbs;ofi_rxm".
std::string_view core_of(std::string_view provider) noexcept {
  return provider.substr(0, provider.find_first_of(";,"));
}

bool is_one_of(std::string_view provider, std::initializer_list<std::string_view> names) noexcept {
  return std::ranges::find(names, core_of(provider)) != names.end();
}

bool drives_hardware(std::string_view provider) noexcept {
  return is_one_of(provider, {"efa", "cxi", "opx", "psm2", "psm3", "verbs"});
}

std::string_view provider_variable() noexcept {
  const char* value = std::getenv("FI_PROVIDER");
  return value != nullptr ? value : "";
}

bool outlives_ranks() {
  static const bool recovers = setting_flag("ONWARD_RECOVERY");
  return recovers;
}

/// No order is asked for, and every registration mode but raw keys is accepted.
std::vector<offer> query(std::uint64_t capabilities) {
  const library& api = load_library();
  const owned<fi_info> hints(api.dupinfo(nullptr));
  if (!hints) throw std::bad_alloc();
  hints->caps = capabilities;
  hints->mode = FI_CONTEXT | FI_CONTEXT2;
  hints->ep_attr->type = FI_EP_RDM;
  // Each operation names its level too, but ofi_rxm tells the layer below only of this default.
  hints->tx_attr->op_flags =
      FI_TRANSMIT_COMPLETE | ((capabilities & FI_RMA) != 0 ? FI_DELIVERY_COMPLETE : 0);
  fi_domain_attr& domain = *hints->domain_attr;
  domain.threading = FI_THREAD_DOMAIN;
  domain.data_progress = FI_PROGRESS_MANUAL;
  domain.resource_mgmt = FI_RM_ENABLED;
  domain.mr_mode =
      FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;

  // From version 1.18 of the interface, efa uses the device's own RDMA.
  const std::uint32_t version = std::min<std::uint32_t>(api.version(), FI_VERSION(1, 18));
  fi_info* first = nullptr;
  const int result = api.getinfo(version, nullptr, nullptr, 0, hints.get(), &first);
  if (result != -FI_ENODATA) check(result, "fi_getinfo");
  const owned<fi_info> all(first);
  std::vector<offer> offers;
  for (const fi_info* each = first; each != nullptr; each = each->next) {
    offer copy{owned<fi_info>(api.dupinfo(each))};
    if (!copy.info) throw std::bad_alloc();
    // efa-direct's largest message holds for RDMA but not for sends, and a target must know each
    // origin's address. The same adapter is also offered without those.
    const bool direct = std::string_view(each->fabric_attr->name) == "efa-direct";
    if (!direct && !is_one_of(copy.provider(), {"shm", "sm2"})) offers.push_back(std::move(copy));
  }
  return offers;
}

bool same_place(const offer& a, const offer& b) noexcept {
  return a.provider() == b.provider() && a.device() == b.device() &&
         a.info->addr_format == b.info->addr_format &&
         std::string_view(a.info->fabric_attr->name) == b.info->fabric_attr->name;
}

/// A provider over sockets takes the interface that Onward's TCP would. Lower is better.
std::size_t interface_rank(const offer& candidate, std::span<const net::interface_address> wanted,
                           bool one_host) {
  const fi_info& info = *candidate.info;
  const bool has_ip = info.addr_format == FI_SOCKADDR || info.addr_format == FI_SOCKADDR_IN ||
                      info.addr_format == FI_SOCKADDR_IN6;
  auto address = has_ip && info.src_addr != nullptr
                     ? net::endpoint::from(static_cast<const sockaddr*>(info.src_addr))
                     : std::nullopt;
  if (!address) return wanted.size() + 1;
  if (address->loopback()) return one_host ? 0 : wanted.size() + 2;
  address->port = 0;
  return 1 +
         (std::ranges::find(wanted, *address, &net::interface_address::address) - wanted.begin());
}

/// psm3 may be running over sockets, and `verbs` would ignore the port that the user has chosen.
bool needs_asking(const offer& candidate) {
  const std::string_view core = core_of(candidate.provider());
  if (core == core_of(provider_variable()) || setting_flag("ONWARD_PREFER_OFI")) return false;
  return core == "psm3" || (core == "verbs" && (!setting_text("ONWARD_VERBS_DEVICE").empty() ||
                                                !setting_text("ONWARD_VERBS_PKEY").empty() ||
                                                setting_number("ONWARD_VERBS_GID")));
}

/// Every adapter of these fabrics reaches every other, so a host's ranks take them in turn.
offer& adapter_in_turn(std::vector<offer>& offers, offer& first, const job_map& job) {
  if (first.provider() != "efa" && first.provider() != "cxi") return first;
  std::vector<offer*> adapters;
  for (offer& each : offers) {
    if (each.provider() == first.provider() && each.has_rma() == first.has_rma() &&
        std::ranges::count(adapters, each.device(), &offer::device) == 0) {
      adapters.push_back(&each);
    }
  }
  const auto place =
      std::count(job.host_of.begin(), job.host_of.begin() + job.rank, job.host_of[job.rank]);
  return *adapters[place % adapters.size()];
}

}  // namespace

bool offer::is_hardware() const noexcept { return drives_hardware(provider()); }

// opx and the PSM providers do, and nothing is known of others.
bool offer::completes_early() const noexcept {
  return !is_one_of(provider(), {"efa", "cxi", "verbs", "tcp", "net", "udp"});
}

// The provider drops what it has not read from a connection that breaks, so a dead rank's last
// packets could be lost. That matters only if the job goes on.
bool offer::commits_in_kernel() const noexcept {
  return core_of(provider()) == "tcp" && !load_library().stages_tcp_sends && !outlives_ranks();
}

// cxi's descriptor can miss an event, PSM's needs a thread, and ofi_rxd's shows no lost packet.
bool offer::wakes_reliably() const noexcept {
  return is_one_of(provider(), {"efa", "verbs", "tcp", "net"}) && !provider().ends_with("ofi_rxd");
}

// A provider that pins nothing checks a key only where a transfer begins, so a dead rank's last
// write could land after its target has gone on and used the memory again.
bool offer::has_rma() const noexcept {
  return (info->caps & FI_RMA) != 0 && !completes_early() && (pins() || !outlives_ranks());
}

bool offer::pins() const noexcept {
  return is_hardware() || (info->domain_attr->mr_mode & (FI_MR_LOCAL | FI_MR_ALLOCATED)) != 0;
}

bool hardware_is_likely() {
  const auto has_devices = [](const char* directory) {
    std::error_code missing;
    return !std::filesystem::is_empty(directory, missing) && !missing;
  };
  // EFA and Omni-Path adapters are listed with InfiniBand's.
  return has_devices("/sys/class/infiniband") || has_devices("/sys/class/cxi") ||
         drives_hardware(provider_variable());
}

// Asking for everything at once would hide the providers that lack some of it.
std::vector<offer> find_offers() {
  std::vector<offer> offers;
  for (const std::uint64_t capabilities : {FI_MSG | FI_RMA, FI_MSG}) {
    for (offer& found : query(capabilities)) {
      const auto same = [&](const offer& known) { return same_place(known, found); };
      if (std::ranges::none_of(offers, same)) offers.push_back(std::move(found));
    }
  }
  for (offer& richer : query(FI_MSG | FI_RMA | FI_ATOMIC)) {
    const auto same = [&](const offer& known) { return same_place(known, richer); };
    if (const auto known = std::ranges::find_if(offers, same); known != offers.end()) {
      *known = std::move(richer);
    }
  }
  return offers;
}

offer choose_offer(std::vector<offer> offers, const job_map& job, bool hardware_only) {
  const auto suits = [&](const offer& each) {
    return each.is_hardware() && !(hardware_only && needs_asking(each));
  };
  if (const auto found = std::ranges::find_if(offers, suits); found != offers.end()) {
    return std::move(adapter_in_turn(offers, *found, job));
  }
  if (hardware_only || offers.empty()) {
    const std::string_view filter = provider_variable();
    throw unusable(
        fmt::format("libfabric has no provider {}{}; `onward doctor` lists those that it has",
                    hardware_only ? "for an adapter here" : "of reliable datagrams between hosts",
                    filter.empty() ? "" : fmt::format(" that FI_PROVIDER={} allows", filter)));
  }
  const std::vector<net::interface_address> wanted =
      net::select_interfaces(net::local_interfaces(), setting_text("ONWARD_TCP_INTERFACES"));
  // Debian's libfabric lists the little-tested ofi_rxd before a plain provider over TCP.
  const auto cost = [&](const offer& each) {
    return std::tuple(core_of(each.provider()) != "tcp",
                      interface_rank(each, wanted, job.host_names.size() == 1));
  };
  return std::move(*std::ranges::min_element(offers, {}, cost));
}

}  // namespace onward::detail::ofi
