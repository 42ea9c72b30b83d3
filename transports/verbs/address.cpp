#include "address.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <tuple>
#include <type_traits>

namespace onward::detail::verbs {
namespace {

static_assert(std::has_unique_object_representations_v<gid>);
static_assert(std::has_unique_object_representations_v<decltype(address::port)>);

int common_bits(const gid& a, const gid& b) noexcept {
  int bits = 0;
  for (std::size_t i = 0; i < a.raw.size() && bits == static_cast<int>(8 * i); ++i) {
    bits += std::countl_zero(static_cast<std::uint8_t>(a.raw[i] ^ b.raw[i]));
  }
  return bits;
}

/// Only RoCE v2 crosses routers, and only between addresses that are not link-local.
int promise(const gid& entry) noexcept {
  if (entry.type == gid_type::roce_v1) return entry.link_local() ? 1 : 2;
  if (entry.link_local()) return 0;
  return entry.ipv4() ? 4 : 3;
}

/// Netmasks are not published: the usual sizes of a subnet stand in for them, and the longest
/// common prefix decides among the rest.
std::tuple<bool, int, int> merit(const gid& a, const gid& b) noexcept {
  const int bits = common_bits(a, b);
  const bool one_subnet = !a.link_local() && bits >= (a.ipv4() ? 96 + 16 : 64);
  return {one_subnet, promise(a), bits};
}

bool compatible(const gid& a, const gid& b) noexcept {
  if (a.type != b.type) return false;
  if (a.type == gid_type::infiniband) return common_bits(a, b) >= 64;  // The subnet prefix.
  return a.ipv4() == b.ipv4() && a.link_local() == b.link_local();
}

}  // namespace

bool gid::ipv4() const noexcept {
  constexpr std::array<std::uint8_t, 12> mapped{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};
  return std::equal(mapped.begin(), mapped.end(), raw.begin());
}

bool gid::link_local() const noexcept {
  return ipv4() ? raw[12] == 169 && raw[13] == 254 : raw[0] == 0xfe && (raw[1] & 0xc0) == 0x80;
}

std::string address::encode() const {
  std::string text(reinterpret_cast<const char*>(&port), sizeof port);
  text.append(reinterpret_cast<const char*>(gids.data()), gids.size() * sizeof(gid));
  return text;
}

std::optional<address> address::decode(std::string_view text) {
  address decoded;
  if (text.size() <= sizeof decoded.port) return std::nullopt;
  std::memcpy(&decoded.port, text.data(), sizeof decoded.port);
  text.remove_prefix(sizeof decoded.port);
  if (text.size() % sizeof(gid) != 0) return std::nullopt;
  decoded.gids.resize(text.size() / sizeof(gid));
  std::memcpy(decoded.gids.data(), text.data(), text.size());
  return decoded;
}

std::optional<path> choose_path(const address& from, const address& to, bool leads) {
  std::optional<path> best;
  for (const gid& a : (leads ? from : to).gids) {
    for (const gid& b : (leads ? to : from).gids) {
      if (compatible(a, b) && (!best || merit(a, b) > merit(best->from, best->to))) best = {a, b};
    }
  }
  if (best && !leads) std::swap(best->from, best->to);
  return best;
}

int common_network_bytes(const path& route) noexcept {
  return std::min(common_bits(route.from, route.to), route.from.ipv4() ? 96 + 24 : 64) / 8;
}

void keep_best_gids(std::vector<gid>& gids) {
  while (gids.size() > address::max_gids) {
    const auto worst = std::min_element(gids.rbegin(), gids.rend(), [](const gid& a, const gid& b) {
      return promise(a) < promise(b);
    });
    gids.erase(std::prev(worst.base()));
  }
}

std::string_view describe(fabric kind) noexcept {
  if (kind == fabric::infiniband) return "InfiniBand";
  return kind == fabric::roce ? "RoCE" : "iWARP";
}

std::string describe(const gid& entry) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  ::inet_ntop(entry.ipv4() ? AF_INET : AF_INET6, &entry.raw[entry.ipv4() ? 12 : 0], text.data(),
              text.size());
  if (entry.type == gid_type::ip) return text.data();
  std::string result = "GID " + std::to_string(entry.index) + " = " + text.data();
  if (entry.type == gid_type::roce_v1) result += " (RoCE v1)";
  if (entry.type == gid_type::roce_v2) result += " (RoCE v2)";
  return result;
}

std::string describe(const address& where) {
  std::string text(describe(where.port.kind));
  if (where.port.kind == fabric::infiniband) text += ", LID " + std::to_string(where.port.lid);
  for (const gid& entry : where.gids) text += ", " + describe(entry);
  return text;
}

}  // namespace onward::detail::verbs
