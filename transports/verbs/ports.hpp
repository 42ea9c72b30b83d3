// Finds this host's RDMA ports, and picks one.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "address.hpp"
#include "library.hpp"
#include "options.hpp"

namespace onward::detail::verbs {

struct port {
  std::shared_ptr<ibv_context> context;  // Shared by a device's ports; null if it did not open.
  std::string device;
  std::uint8_t number = 0;
  fabric kind = fabric::infiniband;
  ibv_device_attr limits{};
  ibv_port_attr attributes{};
  std::vector<gid> gids;
  std::string problem;  // Why it cannot be used, and the cure; empty if it can.

  /// As ONWARD_VERBS_DEVICE takes it.
  [[nodiscard]] std::string name() const;
};

/// Every port of every device. Throws `unusable` if the kernel has devices that libibverbs, or
/// the lack of it, hides.
std::vector<port> find_ports();

/// The best port that the options allow, with only the GIDs that they allow. Throws `unusable`
/// with what is wrong with each candidate.
port choose_port(const std::vector<port>& ports, const options& wanted);

}  // namespace onward::detail::verbs
