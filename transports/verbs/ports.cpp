#include "ports.hpp"

#include <dirent.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <tuple>

namespace onward::detail::verbs {
namespace {

/// The name of a device that the kernel has, or nothing.
std::string any_kernel_device() {
  const owned<DIR> directory(::opendir("/sys/class/infiniband"), {::closedir});
  while (const dirent* entry = directory ? ::readdir(directory.get()) : nullptr) {
    if (entry->d_name[0] != '.') return entry->d_name;
  }
  return {};
}

std::vector<gid> read_gids(const library& api, const port& at, std::size_t device_total) {
  std::vector<ibv_gid_entry> table(device_total);
  const ssize_t count =
      api.query_gid_table(at.context.get(), table.data(), table.size(), 0, sizeof(ibv_gid_entry));
  if (count < 0) throw unusable(call_failure("ibv_query_gid_table", static_cast<int>(-count)));
  table.resize(static_cast<std::size_t>(count));

  std::vector<gid> gids;
  for (const ibv_gid_entry& entry : table) {
    // An address vector has eight bits for the index.
    if (entry.port_num != at.number || entry.gid_index > UINT8_MAX) continue;
    gid& found = gids.emplace_back();
    std::memcpy(found.raw.data(), entry.gid.raw, found.raw.size());
    found.index = static_cast<std::uint16_t>(entry.gid_index);  // The table has holes.
    if (at.kind == fabric::roce) {
      found.type = entry.gid_type == IBV_GID_TYPE_ROCE_V2 ? gid_type::roce_v2 : gid_type::roce_v1;
    }
  }
  return gids;
}

std::string find_problem(const port& at) {
  if (at.attributes.state == IBV_PORT_INIT || at.attributes.state == IBV_PORT_ARMED) {
    return "the link is up, but no subnet manager has set it up; start one, such as opensm";
  }
  if (at.attributes.state != IBV_PORT_ACTIVE) {
    return at.kind == fabric::infiniband
               ? "the port is down; check its cable and switch"
               : "the port is down; check its cable, and bring its network interface up";
  }
  if (at.kind != fabric::iwarp && at.gids.empty()) {
    return "the port has no GID; give its network interface an address";
  }
  return {};
}

std::vector<port> ports_of(const library& api, ibv_device* device) {
  const bool iwarp = device->transport_type == IBV_TRANSPORT_IWARP;
  if (!iwarp && device->transport_type != IBV_TRANSPORT_IB) {
    throw unusable("the device has no reliable connections; use TCP on this network");
  }
  port common;
  common.device = device->name;
  ibv_context* context = api.open_device(device);
  if (context == nullptr) {
    throw unusable(call_failure("ibv_open_device", errno) +
                   "; check the permissions in /dev/infiniband, and ulimit -l");
  }
  common.context.reset(context, api.close_device);
  check(api.query_device(context, &common.limits), "ibv_query_device");

  std::vector<port> ports(common.limits.phys_port_cnt, common);
  std::size_t gid_total = 0;
  for (std::uint8_t number = 0; port & each : ports) {
    each.number = ++number;
    auto* attributes = reinterpret_cast<_compat_ibv_port_attr*>(&each.attributes);
    check(api.query_port(context, number, attributes), "ibv_query_port");
    const bool ethernet = each.attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
    each.kind = iwarp ? fabric::iwarp : ethernet ? fabric::roce : fabric::infiniband;
    gid_total += static_cast<std::size_t>(each.attributes.gid_tbl_len);
  }
  for (port& each : ports) {
    if (!iwarp && gid_total != 0) each.gids = read_gids(api, each, gid_total);
    each.problem = find_problem(each);
  }
  return ports;
}

/// Grows with the link's rate. Each step of active_speed is about twice the one before.
unsigned link_rate(const ibv_port_attr& link) noexcept {
  constexpr std::array<unsigned, 9> lanes{0, 1, 4, 8, 12, 2};  // By the bit set in active_width.
  return lanes[std::bit_width(link.active_width)] * link.active_speed;
}

/// The port as the options would have it used.
port restricted(port candidate, const options& wanted) {
  if (!candidate.problem.empty() || candidate.kind == fabric::iwarp) return candidate;
  if (wanted.gid_index) {
    std::string others;
    for (const gid& entry : candidate.gids) others += ", " + describe(entry);
    std::erase_if(candidate.gids,
                  [&](const gid& entry) { return entry.index != wanted.gid_index; });
    if (candidate.gids.empty()) {
      candidate.problem = "there is no GID " + std::to_string(*wanted.gid_index) +
                          "; set ONWARD_VERBS_GID to one of" + others.substr(1);
    }
  }
  keep_best_gids(candidate.gids);
  return candidate;
}

}  // namespace

std::string port::name() const {
  return number == 0 ? device : device + ":" + std::to_string(number);
}

std::vector<port> find_ports() {
  const library* api = nullptr;
  try {
    api = &load_library();
  } catch (const unusable&) {
    if (any_kernel_device().empty()) return {};
    throw;
  }

  std::vector<port> ports;
  int count = 0;
  const owned<ibv_device*, void> devices(api->get_device_list(&count), {api->free_device_list});
  for (int i = 0; devices && i < count; ++i) {
    try {
      for (port& each : ports_of(*api, devices.get()[i])) ports.push_back(std::move(each));
    } catch (const unusable& failure) {
      port& broken = ports.emplace_back();
      broken.device = devices.get()[i]->name;
      broken.problem = failure.what();
    }
  }
  if (const std::string hidden = ports.empty() ? any_kernel_device() : ""; !hidden.empty()) {
    throw unusable("libibverbs cannot reach " + hidden +
                   "; install its provider (Debian: ibverbs-providers), load ib_uverbs, and in a "
                   "container pass /dev/infiniband in");
  }
  return ports;
}

port choose_port(const std::vector<port>& ports, const options& wanted) {
  // A RoCE port with link-local GIDs alone is one that nobody has configured.
  const auto merit = [](const port& at) {
    const bool configured =
        at.kind != fabric::roce || !std::ranges::all_of(at.gids, &gid::link_local);
    return std::tuple(configured, at.kind, link_rate(at.attributes));
  };
  std::optional<port> best;
  std::string problems;
  std::string others;
  for (const port& each : ports) {
    if ((!wanted.device.empty() && each.device != wanted.device) ||
        (wanted.port != 0 && each.number != 0 && each.number != wanted.port)) {
      others += ", " + each.name();
      continue;
    }
    port candidate = restricted(each, wanted);
    if (!candidate.problem.empty()) {
      problems += ". " + candidate.name() + ": " + candidate.problem;
    } else if (!best || merit(candidate) > merit(*best) ||
               (merit(candidate) == merit(*best) && candidate.name() < best->name())) {
      best = std::move(candidate);  // By name among equals: hosts list them in different orders.
    }
  }
  if (best) return *best;
  if (!problems.empty()) throw unusable(problems.substr(2));
  if (!others.empty()) {
    throw unusable("no port fits ONWARD_VERBS_DEVICE; set it to one of" + others.substr(1));
  }
  throw unusable(wanted.device.empty()
                     ? "there is no RDMA device; load its driver"
                     : "there is no RDMA device; load its driver, or unset ONWARD_VERBS_DEVICE");
}

}  // namespace onward::detail::verbs
