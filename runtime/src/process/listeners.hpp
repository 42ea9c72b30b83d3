// Where a process listens for TCP connections, and where it calls another.
#pragma once

#include <span>
#include <vector>

#include "process/address.hpp"
#include "support/unique_fd.hpp"

namespace onward::detail::net {

struct listeners {
  /// Listens on what ONWARD_TCP_INTERFACES selects for other hosts, and on loopback for this one.
  /// Throws onward::error with the cause and the cure.
  listeners(bool for_other_hosts, bool for_this_host);

  std::vector<unique_fd> sockets;
  std::vector<endpoint> places;
  /// All of this host's; none if they were not needed.
  std::vector<interface_address> interfaces;
};

/// For a process of another job, of which nothing is known but where it listens.
bool all_on_this_host(std::span<const endpoint> places, std::span<const interface_address> local);

/// Those of a listener's `places` that may lead to it, the likeliest first.
std::vector<endpoint> worth_calling(std::vector<endpoint> places, bool on_this_host,
                                    std::span<const interface_address> local);

}  // namespace onward::detail::net
