#include "process/address.hpp"

#include <arpa/inet.h>
#include <fnmatch.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <memory>

#include <onward/error.hpp>

#include "support/notes.hpp"

namespace onward::detail::net {
namespace {

[[noreturn]] void reject_choice(std::string_view choice, const std::string& why) {
  throw error(errc::invalid_argument, "start-up", error::no_peer,
              "ONWARD_TCP_INTERFACES=" + std::string(choice) + ": " + why);
}

/// One item of ONWARD_TCP_INTERFACES.
struct interface_pattern {
  std::string name;
  std::optional<endpoint> subnet;
  unsigned prefix = 0;

  [[nodiscard]] bool matches(const interface_address& one) const {
    return subnet ? one.address.in_subnet(*subnet, prefix)
                  : ::fnmatch(name.c_str(), one.name.c_str(), 0) == 0;
  }
};

interface_pattern parse_pattern(std::string_view item, std::string_view choice) {
  const std::size_t slash = item.find('/');
  interface_pattern pattern;
  pattern.name = item.substr(0, slash);
  pattern.subnet = endpoint::parse(pattern.name);
  if (pattern.subnet) pattern.prefix = pattern.subnet->bits();
  if (slash == std::string_view::npos) return pattern;

  const char* end = item.data() + item.size();
  const auto parsed = std::from_chars(item.data() + slash + 1, end, pattern.prefix);
  if (!pattern.subnet || parsed.ec != std::errc{} || parsed.ptr != end ||
      pattern.prefix > pattern.subnet->bits()) {
    reject_choice(choice,
                  '"' + std::string(item) + "\" is not a subnet such as 10.1.0.0/16 or fd00::/64");
  }
  return pattern;
}

std::vector<interface_pattern> parse_patterns(std::string_view list, std::string_view choice) {
  constexpr std::string_view separators = ", \t";
  std::vector<interface_pattern> patterns;
  for (std::size_t at = list.find_first_not_of(separators); at != std::string_view::npos;) {
    const std::size_t end = list.find_first_of(separators, at);
    if (list[at] == '^') reject_choice(choice, "a ^ goes first, and applies to the whole list");
    patterns.push_back(parse_pattern(list.substr(at, end - at), choice));
    at = list.find_first_not_of(separators, end);
  }
  return patterns;
}

std::string list_interfaces(std::span<const interface_address> all) {
  std::string text;
  for (const interface_address& one : all) {
    text += (text.empty() ? "" : ", ") + one.name + ' ' + one.address.text() + '/' +
            std::to_string(one.prefix);
  }
  return text.empty() ? "no interface that is up" : text;
}

}  // namespace

std::optional<endpoint> endpoint::parse(const std::string& text) {
  endpoint result;
  result.v6 = text.find(':') != std::string::npos;
  if (::inet_pton(result.family(), text.c_str(), result.ip.data()) != 1) return std::nullopt;
  return result;
}

std::optional<endpoint> endpoint::from(const sockaddr* address) noexcept {
  endpoint result;
  if (address != nullptr && address->sa_family == AF_INET) {
    const auto* in = reinterpret_cast<const sockaddr_in*>(address);
    std::memcpy(result.ip.data(), &in->sin_addr, sizeof in->sin_addr);
    result.port = ntohs(in->sin_port);
  } else if (address != nullptr && address->sa_family == AF_INET6) {
    const auto* in = reinterpret_cast<const sockaddr_in6*>(address);
    std::memcpy(result.ip.data(), &in->sin6_addr, sizeof in->sin6_addr);
    result.port = ntohs(in->sin6_port);
    result.v6 = true;
  } else {
    return std::nullopt;
  }
  return result;
}

socklen_t endpoint::store(sockaddr_storage& address) const noexcept {
  const auto put = [&](auto& in, auto& field) {
    std::memcpy(&field, ip.data(), sizeof field);
    std::memcpy(&address, &in, sizeof in);
    return static_cast<socklen_t>(sizeof in);
  };
  if (v6) {
    sockaddr_in6 in{};
    in.sin6_family = AF_INET6;
    in.sin6_port = htons(port);
    return put(in, in.sin6_addr);
  }
  sockaddr_in in{};
  in.sin_family = AF_INET;
  in.sin_port = htons(port);
  return put(in, in.sin_addr);
}

bool endpoint::loopback() const noexcept {
  return v6 ? std::memcmp(ip.data(), &in6addr_loopback, ip.size()) == 0 : ip[0] == IN_LOOPBACKNET;
}

bool endpoint::in_subnet(const endpoint& other, unsigned prefix) const noexcept {
  if (v6 != other.v6 || std::memcmp(ip.data(), other.ip.data(), prefix / 8) != 0) return false;
  return prefix % 8 == 0 || (ip[prefix / 8] ^ other.ip[prefix / 8]) >> (8 - prefix % 8) == 0;
}

std::string endpoint::text() const {
  char address[INET6_ADDRSTRLEN] = "";
  ::inet_ntop(family(), ip.data(), address, sizeof address);
  if (port == 0) return address;
  return (v6 ? '[' + std::string(address) + "]:" : std::string(address) + ':') +
         std::to_string(port);
}

// Each endpoint is the length of its address, the port, and the address.
std::string encode(std::span<const endpoint> endpoints) {
  std::string bytes;
  for (const endpoint& one : endpoints) {
    bytes += static_cast<char>(one.bits() / 8);
    bytes += static_cast<char>(one.port >> 8U);
    bytes += static_cast<char>(one.port);
    bytes.append(reinterpret_cast<const char*>(one.ip.data()), one.bits() / 8);
  }
  return bytes;
}

std::optional<std::vector<endpoint>> decode(std::string_view bytes) {
  std::vector<endpoint> endpoints;
  while (!bytes.empty()) {
    const auto at = [&](std::size_t index) { return static_cast<std::uint8_t>(bytes[index]); };
    const std::size_t length = at(0);
    if ((length != 4 && length != 16) || bytes.size() < 3 + length) return std::nullopt;
    endpoint& one = endpoints.emplace_back();
    one.v6 = length == 16;
    one.port = static_cast<std::uint16_t>(at(1) << 8U | at(2));
    std::memcpy(one.ip.data(), bytes.data() + 3, length);
    bytes.remove_prefix(3 + length);
  }
  return endpoints;
}

std::vector<interface_address> local_interfaces() {
  ifaddrs* first = nullptr;
  if (::getifaddrs(&first) != 0) throw_system_failure("cannot list the network interfaces");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, ::freeifaddrs);

  std::vector<interface_address> all;
  for (const ifaddrs* one = first; one != nullptr; one = one->ifa_next) {
    const auto address = endpoint::from(one->ifa_addr);
    const auto mask = endpoint::from(one->ifa_netmask);
    if (!address || !mask || (one->ifa_flags & IFF_UP) == 0) continue;
    if (address->v6 && address->ip[0] == 0xfe && (address->ip[1] & 0xc0U) == 0x80) continue;
    unsigned prefix = 0;
    for (const std::uint8_t byte : mask->ip) prefix += std::popcount(byte);
    all.push_back({one->ifa_name, *address, prefix});
  }
  std::stable_partition(all.begin(), all.end(), [](const auto& one) { return !one.address.v6; });
  return all;
}

std::vector<interface_address> select_interfaces(std::span<const interface_address> all,
                                                 std::string_view choice) {
  const bool exclude = choice.starts_with('^');
  const auto patterns = parse_patterns(choice.substr(exclude ? 1 : 0), choice);
  std::vector<interface_address> chosen;

  if (exclude || patterns.empty()) {
    const bool isolated =
        std::ranges::all_of(all, [](const auto& one) { return one.address.loopback(); });
    for (const interface_address& one : all) {
      const auto names_it = [&](const interface_pattern& pattern) { return pattern.matches(one); };
      if ((isolated || !one.address.loopback()) && std::ranges::none_of(patterns, names_it)) {
        chosen.push_back(one);
      }
    }
  } else {
    for (const interface_pattern& pattern : patterns) {
      for (const interface_address& one : all) {
        if (pattern.matches(one) &&
            std::ranges::count(chosen, one.address, &interface_address::address) == 0) {
          chosen.push_back(one);
        }
      }
    }
  }
  if (chosen.empty()) {
    reject_choice(
        choice, "that leaves no address on " + host_name() + ", which has " + list_interfaces(all));
  }
  return chosen;
}

void rank_candidates(std::vector<endpoint>& candidates, std::span<const interface_address> local) {
  std::ranges::stable_sort(candidates, {}, [&](const endpoint& candidate) {
    int rank = 1;
    for (const interface_address& one : local) {
      if (candidate.in_subnet(one.address, candidate.bits())) return 2;
      if (candidate.in_subnet(one.address, one.prefix)) rank = 0;
    }
    return rank;
  });
}

}  // namespace onward::detail::net
