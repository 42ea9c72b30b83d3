// What a rank publishes about its port, and how two ranks agree on a path without talking.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace onward::detail::verbs {

enum class fabric : std::uint8_t { iwarp, roce, infiniband };  // From worst to best.

enum class gid_type : std::uint8_t { infiniband, roce_v1, roce_v2, ip };

/// One entry of a port's GID table; on iWARP, an IP address in the same form as on RoCE v2.
struct gid {
  std::array<std::uint8_t, 16> raw{};
  std::uint16_t index = 0;
  std::uint16_t listener = 0;  // On iWARP, the port of the connection manager, in network order.
  gid_type type = gid_type::infiniband;
  std::uint8_t unused = 0;

  [[nodiscard]] bool ipv4() const noexcept;
  [[nodiscard]] bool link_local() const noexcept;
};

struct address {
  /// More than a host has subnets on one port, and few enough for any launcher to carry.
  static constexpr std::size_t max_gids = 8;

  struct {
    std::uint32_t setup_qp = 0;     // The datagram queue pair that takes connection requests.
    std::uint32_t buffer_size = 0;  // Of each receive buffer.
    std::uint32_t name_hash = 0;    // Of the port's name.
    std::uint16_t lid = 0;
    std::uint16_t partition = 0;  // Its key.
    fabric kind = fabric::infiniband;
    std::uint8_t mtu = 0;  // An ibv_mtu.
    std::uint8_t needs_grh = 0;
    std::uint8_t read_depth = 0;
    std::uint16_t has_atomics = 0;
    std::uint8_t rails = 1;  // These two are the rank's, and the same in all its addresses.
    std::uint8_t nearest_rail = 0;
  } port;
  std::vector<gid> gids;

  [[nodiscard]] std::string encode() const;
  /// None for a rank that published no port.
  static std::optional<address> decode(std::string_view text);
};

/// The bit of a partition key that marks a full member.
inline constexpr std::uint16_t full_member = 0x8000;

/// Two limited members of one partition cannot.
constexpr bool can_talk(std::uint16_t key, std::uint16_t other) noexcept {
  return (key | full_member) == (other | full_member) && ((key | other) & full_member) != 0;
}

struct path {
  gid from;
  gid to;
};

/// The pair of GIDs most likely to route, if any can. Both ends find the same pair, provided that
/// exactly one of them says that it `leads`.
std::optional<path> choose_path(const address& from, const address& to, bool leads);

/// How many leading bytes the two ends share, of those that usually name a network.
int common_network_bytes(const path& route) noexcept;

/// Drops the least promising entries beyond address::max_gids.
void keep_best_gids(std::vector<gid>& gids);

std::string_view describe(fabric kind) noexcept;
std::string describe(const gid& entry);
std::string describe(const address& where);

}  // namespace onward::detail::verbs
