// Finds this host's RDMA ports, and picks those to use.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "address.hpp"
#include "library.hpp"
#include "options.hpp"

namespace onward::detail::verbs {

constexpr std::size_t bytes_in(ibv_mtu mtu) noexcept { return std::size_t{128} << mtu; }

/// One entry of a port's table of partition keys.
struct partition_entry {
  std::uint16_t index = 0;
  std::uint16_t key = 0xffff;
};

struct port {
  std::shared_ptr<ibv_context> context;  // Shared by copies of this; null if it did not open.
  std::string device;
  std::uint8_t number = 0;
  fabric kind = fabric::infiniband;
  ibv_device_attr limits{};
  ibv_port_attr attributes{};
  std::vector<gid> gids;
  std::vector<partition_entry> partitions;  // Only on InfiniBand.
  std::string bus_directory;                // The adapter's, in sysfs.
  int numa_node = -1;
  bool has_connections = true;  // False for an adapter that is libfabric's to use, such as EFA.
  std::string problem;          // Why it cannot be used, and the cure; empty if it can.

  // What choose_ports() has settled.
  partition_entry partition;
  ibv_mtu mtu = IBV_MTU_256;
  bool shared_queue = false;

  /// As ONWARD_VERBS_DEVICE takes it.
  [[nodiscard]] std::string name() const;
  /// The longest write or read to post.
  [[nodiscard]] std::size_t piece_size() const noexcept;
  /// How many reads and atomics a queue pair can have under way, in each direction.
  [[nodiscard]] std::uint8_t read_depth() const noexcept;
  [[nodiscard]] bool has_atomics() const noexcept;
  /// The access flags for all that peers can do here.
  [[nodiscard]] unsigned remote_access() const noexcept;
  /// Asks the device whether the LID, the GIDs and the partition key are still these.
  [[nodiscard]] bool keeps_its_address() const noexcept;
};

/// Every port of every device. Throws `unusable` if the kernel has devices that libibverbs, or
/// the lack of it, hides.
std::vector<port> find_ports();

/// The best few ports that the options allow, the best first, and each as they would have it used.
/// Throws `unusable` with what is wrong with each candidate.
std::vector<port> choose_ports(const std::vector<port>& ports, const options& wanted);

/// How many of the chosen ports are as good as the first.
std::size_t count_best(const std::vector<port>& chosen);

}  // namespace onward::detail::verbs
