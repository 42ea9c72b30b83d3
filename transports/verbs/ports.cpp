#include "ports.hpp"

#include <endian.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <tuple>

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace onward::detail::verbs {
namespace {

/// The name of a device that the kernel has, or nothing.
std::string any_kernel_device() {
  std::error_code missing;
  const std::filesystem::directory_iterator first("/sys/class/infiniband", missing);
  return first != std::filesystem::directory_iterator() ? first->path().filename().string() : "";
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

std::uint16_t read_partition_key(const library& api, const port& at, int index) noexcept {
  __be16 key = 0;
  return api.query_pkey(at.context.get(), at.number, index, &key) == 0 ? be16toh(key) : 0;
}

std::vector<partition_entry> read_partitions(const library& api, const port& at) {
  std::vector<partition_entry> valid;
  for (std::uint16_t index = 0; index < at.attributes.pkey_tbl_len; ++index) {
    const std::uint16_t key = read_partition_key(api, at, index);
    if ((key & ~full_member) != 0) valid.push_back({index, key});
  }
  return valid;
}

int query(const library& api, const port& at, ibv_port_attr& into) noexcept {
  return api.query_port(at.context.get(), at.number,
                        reinterpret_cast<_compat_ibv_port_attr*>(&into));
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
  if (at.kind == fabric::infiniband && at.partitions.empty()) {
    return "the port is in no partition; have the subnet manager add it to one";
  }
  return {};
}

/// Each port has a context of its own, and so sees every event of its device.
std::shared_ptr<ibv_context> open_context(const library& api, ibv_device* device) {
  ibv_context* context = api.open_device(device);
  if (context == nullptr) {
    throw unusable(call_failure("ibv_open_device", errno) +
                   "; check the permissions in /dev/infiniband, and ulimit -l");
  }
  return {context, api.close_device};
}

std::vector<port> ports_of(const library& api, ibv_device* device) {
  const bool iwarp = device->transport_type == IBV_TRANSPORT_IWARP;
  port common;
  common.device = device->name;
  if (!iwarp && device->transport_type != IBV_TRANSPORT_IB) {
    common.has_connections = false;
    common.problem = "the device has no reliable connections, so only libfabric can use it";
    return {common};
  }
  common.context = open_context(api, device);
  check(api.query_device(common.context.get(), &common.limits), "ibv_query_device");
  common.bus_directory = std::string(device->ibdev_path) + "/device";
  std::ifstream(common.bus_directory + "/numa_node") >> common.numa_node;

  std::vector<port> ports(common.limits.phys_port_cnt, common);
  std::size_t gid_total = 0;
  for (std::uint8_t number = 0; port & each : ports) {
    each.number = ++number;
    if (number > 1) each.context = open_context(api, device);
    check(query(api, each, each.attributes), "ibv_query_port");
    const bool ethernet = each.attributes.link_layer == IBV_LINK_LAYER_ETHERNET;
    each.kind = iwarp ? fabric::iwarp : ethernet ? fabric::roce : fabric::infiniband;
    gid_total += static_cast<std::size_t>(each.attributes.gid_tbl_len);
  }
  for (port& each : ports) {
    if (!iwarp && gid_total != 0) each.gids = read_gids(api, each, gid_total);
    if (each.kind == fabric::infiniband) each.partitions = read_partitions(api, each);
    each.problem = find_problem(each);
  }
  return ports;
}

/// Grows with the link's rate. Each step of active_speed is about twice the one before.
unsigned link_rate(const ibv_port_attr& link) noexcept {
  constexpr std::array<unsigned, 9> lanes{0, 1, 4, 8, 12, 2};  // By the bit set in active_width.
  return lanes[std::bit_width(link.active_width)] * link.active_speed;
}

/// A RoCE port with link-local GIDs alone is one that nobody has configured. A limited member of a
/// partition reaches only the full ones, which are seldom compute hosts.
std::tuple<bool, fabric, unsigned> merit_of(const port& at) {
  const bool configured = at.kind == fabric::roce ? !std::ranges::all_of(at.gids, &gid::link_local)
                                                  : (at.partition.key & full_member) != 0;
  return {configured, at.kind, link_rate(at.attributes)};
}

/// The first that is allowed and a full membership, or else the first that is allowed.
void choose_partition(port& at, std::optional<std::uint16_t> wanted) {
  std::vector<partition_entry> allowed = at.partitions;
  std::erase_if(allowed, [&](partition_entry entry) {
    return wanted && (entry.key | full_member) != (*wanted | full_member);
  });
  if (allowed.empty()) {
    at.problem =
        fmt::format("the port is not in partition {:#06x}; set ONWARD_VERBS_PKEY to one of",
                    wanted.value_or(0));
    for (const partition_entry entry : at.partitions)
      at.problem += fmt::format(" {:#06x}", entry.key);
    return;
  }
  at.partition =
      *std::ranges::max_element(allowed, {}, [](partition_entry e) { return e.key & full_member; });
}

/// The port as the options would have it used.
port restricted(port candidate, const options& wanted) {
  candidate.mtu = candidate.attributes.active_mtu;
  while (candidate.mtu > IBV_MTU_256 && bytes_in(candidate.mtu) > wanted.mtu) {
    candidate.mtu = static_cast<ibv_mtu>(candidate.mtu - 1);
  }
  // Chelsio's provider may hold back what is posted to a shared queue, and iWARP ends a connection
  // whose message finds no receive.
  candidate.shared_queue =
      candidate.limits.max_srq > 0 && wanted.shared_queue.value_or(candidate.kind != fabric::iwarp);
  if (!candidate.problem.empty() || candidate.kind == fabric::iwarp) return candidate;
  if (wanted.gid_index) {
    std::vector<std::string> others(candidate.gids.size());
    std::ranges::transform(candidate.gids, others.begin(),
                           [](const gid& entry) { return describe(entry); });
    std::erase_if(candidate.gids,
                  [&](const gid& entry) { return entry.index != wanted.gid_index; });
    if (candidate.gids.empty()) {
      candidate.problem = fmt::format("there is no GID {}; set ONWARD_VERBS_GID to one of {}",
                                      *wanted.gid_index, fmt::join(others, ", "));
    }
  }
  keep_best_gids(candidate.gids);
  if (candidate.kind == fabric::infiniband) choose_partition(candidate, wanted.partition);
  return candidate;
}

std::vector<port> best_of(std::vector<port> usable, std::size_t pin_limit) {
  // By name among equals: hosts list them in different orders.
  std::ranges::sort(usable, [](const port& a, const port& b) {
    return merit_of(a) != merit_of(b) ? merit_of(a) > merit_of(b) : a.name() < b.name();
  });
  while (usable.size() > 1 && !std::get<bool>(merit_of(usable.back()))) usable.pop_back();

  constexpr std::size_t most_ports = 8;
  constexpr std::size_t least_for_each = std::size_t{32} << 20;
  const std::size_t count = std::clamp<std::size_t>(pin_limit / least_for_each, 1, most_ports);
  if (usable.size() <= count) return usable;
  // The best ports may all lead nowhere, like those that manage a host's own switch.
  const auto other =
      std::find_if(usable.begin() + static_cast<std::ptrdiff_t>(count) - 1, usable.end(),
                   [&](const port& at) { return at.kind != usable.front().kind; });
  if (count > 1 && other != usable.end()) std::swap(usable[count - 1], *other);
  usable.resize(count);
  return usable;
}

}  // namespace

std::string port::name() const {
  return number == 0 ? device : device + ":" + std::to_string(number);
}

std::size_t port::piece_size() const noexcept {
  // Small messages wait behind a piece: 20 us at 400 Gb/s. Some drivers leave the limit at 0.
  constexpr std::size_t longest = std::size_t{1} << 20;
  return attributes.max_msg_sz == 0 ? longest
                                    : std::min<std::size_t>(longest, attributes.max_msg_sz);
}

std::uint8_t port::read_depth() const noexcept {
  return static_cast<std::uint8_t>(
      std::min({limits.max_qp_rd_atom, limits.max_qp_init_rd_atom, 16}));
}

/// The connection manager cannot join a queue pair to itself, as a window's owner would need.
bool port::has_atomics() const noexcept {
  return limits.atomic_cap != IBV_ATOMIC_NONE && read_depth() != 0 && kind != fabric::iwarp;
}

unsigned port::remote_access() const noexcept {
  return IBV_ACCESS_REMOTE_WRITE | (read_depth() != 0 ? IBV_ACCESS_REMOTE_READ : 0) |
         (has_atomics() ? IBV_ACCESS_REMOTE_ATOMIC : 0);
}

bool port::keeps_its_address() const noexcept {
  if (kind == fabric::iwarp) return true;
  try {
    const library& api = load_library();
    ibv_port_attr present{};
    if (query(api, *this, present) != 0 || present.lid != attributes.lid) return false;
    if (kind == fabric::infiniband &&
        read_partition_key(api, *this, partition.index) != partition.key) {
      return false;
    }
    // Addresses come and go on a host. While one of them is left, most peers are within reach.
    const std::vector<gid> table =
        read_gids(api, *this, std::size_t{limits.phys_port_cnt} * present.gid_tbl_len);
    return std::ranges::find_first_of(table, gids, [](const gid& a, const gid& b) {
             return a.index == b.index && a.raw == b.raw;
           }) != table.end();
  } catch (const unusable&) {
    return false;
  }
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

std::vector<port> choose_ports(const std::vector<port>& ports, const options& wanted) {
  std::vector<port> usable;
  std::vector<std::string> problems;
  std::vector<std::string> others;
  for (const port& each : ports) {
    const auto names_it = [&](const port_name& name) {
      return name.device == each.device &&
             (name.number == 0 || each.number == 0 || name.number == each.number);
    };
    if (!wanted.ports.empty() && std::ranges::none_of(wanted.ports, names_it)) {
      others.push_back(each.name());
      continue;
    }
    port candidate = restricted(each, wanted);
    if (!candidate.problem.empty()) {
      problems.push_back(candidate.name() + ": " + candidate.problem);
    } else {
      usable.push_back(std::move(candidate));
    }
  }
  if (!usable.empty()) return best_of(std::move(usable), wanted.pin_limit);
  if (!problems.empty()) throw unusable(fmt::format("{}", fmt::join(problems, ". ")));
  if (!others.empty()) {
    throw unusable(fmt::format("no port fits ONWARD_VERBS_DEVICE; set it to one of {}",
                               fmt::join(others, ", ")));
  }
  throw unusable(wanted.ports.empty()
                     ? "there is no RDMA device; load its driver"
                     : "there is no RDMA device; load its driver, or unset ONWARD_VERBS_DEVICE");
}

std::size_t count_best(const std::vector<port>& chosen) {
  return static_cast<std::size_t>(std::ranges::count(chosen, merit_of(chosen.front()), merit_of));
}

}  // namespace onward::detail::verbs
