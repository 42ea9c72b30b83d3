// IP addresses, this host's interfaces, and the choice among them.
#pragma once

#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace onward::detail::net {

/// An IPv4 or IPv6 address and a port.
struct endpoint {
  std::array<std::uint8_t, 16> ip{};  // IPv4 takes the first four.
  std::uint16_t port = 0;
  bool v6 = false;

  /// An address in numeric form, with port 0.
  static std::optional<endpoint> parse(const std::string& text);
  static std::optional<endpoint> from(const sockaddr* address) noexcept;
  /// Returns the length of what it stored.
  socklen_t store(sockaddr_storage& address) const noexcept;

  [[nodiscard]] int family() const noexcept { return v6 ? AF_INET6 : AF_INET; }
  [[nodiscard]] unsigned bits() const noexcept { return v6 ? 128 : 32; }
  [[nodiscard]] bool loopback() const noexcept;
  /// Whether the first `prefix` bits of the two addresses agree.
  [[nodiscard]] bool in_subnet(const endpoint& other, unsigned prefix) const noexcept;
  /// "10.0.0.1:80" or "[fd00::1]:80"; the address alone if the port is 0.
  [[nodiscard]] std::string text() const;

  bool operator==(const endpoint&) const = default;
};

/// A list of endpoints as bytes, for launcher::put. Decoding gives none if the bytes are damaged.
std::string encode(std::span<const endpoint> endpoints);
std::optional<std::vector<endpoint>> decode(std::string_view bytes);

struct interface_address {
  std::string name;
  endpoint address;
  unsigned prefix = 0;
};

/// The addresses of every interface that is up, IPv4 first. Link-local IPv6 is left out, as it
/// means nothing on another host.
std::vector<interface_address> local_interfaces();

/// Those of `all` that `choice`, a value of ONWARD_TCP_INTERFACES, selects, in its order. An item
/// is a name, with shell wildcards, or an address or subnet; a leading ^ turns the list into
/// exclusions. Loopback is selected only if it is named, or if the host has nothing else.
/// Throws onward::error if the choice is malformed or selects nothing.
std::vector<interface_address> select_interfaces(std::span<const interface_address> all,
                                                 std::string_view choice);

/// Sorts another host's addresses, likeliest first: those on a subnet that `local` is on, then the
/// rest, and last those that this host has too, such as a container bridge's.
void rank_candidates(std::vector<endpoint>& candidates, std::span<const interface_address> local);

}  // namespace onward::detail::net
