#include "process/listeners.hpp"

#include <algorithm>
#include <cerrno>
#include <string>
#include <utility>

#include <onward/error.hpp>

#include "observe/settings.hpp"
#include "process/socket.hpp"
#include "support/notes.hpp"

namespace onward::detail::net {

listeners::listeners(bool for_other_hosts, bool for_this_host) {
  const std::string choice = setting_text("ONWARD_TCP_INTERFACES");
  std::vector<interface_address> chosen;
  if (for_other_hosts || !choice.empty()) {
    interfaces = local_interfaces();
    chosen = select_interfaces(interfaces, choice);
  }

  std::string failures;
  errc code = errc::out_of_resources;
  const auto listen = [&](endpoint where) {
    if (unique_fd socket = listen_on(where)) {
      sockets.push_back(std::move(socket));
      places.push_back(where);
    } else {
      const int refusal = errno;
      // A range that is too narrow is a bad setting, which MPI must not report as lack of memory.
      if (refusal == EADDRINUSE && !listening_ports().empty()) code = errc::invalid_argument;
      const std::string cause = describe_error(refusal);
      failures += (failures.empty() ? "" : "; ") + where.text() + ": " + cause;
    }
  };
  const auto require_some = [&] {
    if (!places.empty()) return;
    throw error(code, "start-up", error::no_peer,
                "cannot listen for TCP connections on " + host_name() + ": " + failures);
  };

  for (const interface_address& one : chosen) {
    if (for_other_hosts || one.address.loopback()) listen(one.address);
  }
  if (for_other_hosts) require_some();
  for (const char* loopback : {"127.0.0.1", "::1"}) {
    if (for_this_host && std::ranges::none_of(places, &endpoint::loopback)) {
      listen(endpoint::parse(loopback).value_or(endpoint{}));
    }
  }
  require_some();
}

bool all_on_this_host(std::span<const endpoint> places, std::span<const interface_address> local) {
  return std::ranges::all_of(places, [&](const endpoint& place) {
    return place.loopback() || std::ranges::any_of(local, [&](const interface_address& own) {
             return own.address.v6 == place.v6 && own.address.ip == place.ip;
           });
  });
}

std::vector<endpoint> worth_calling(std::vector<endpoint> places, bool on_this_host,
                                    std::span<const interface_address> local) {
  // Another host's loopback is worth a try only if that is all it has: it may differ by name alone.
  const bool by_loopback = on_this_host || std::ranges::all_of(places, &endpoint::loopback);
  std::erase_if(places, [&](const endpoint& one) { return one.loopback() != by_loopback; });
  rank_candidates(places, local);
  return places;
}

}  // namespace onward::detail::net
