#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <unordered_map>

#include "ofi/endpoint.hpp"
#include "process/directory.hpp"

namespace onward::detail::ofi {

inline constexpr std::string_view address_key = "ofi";

/// What it takes to send to a rank.
struct contact {
  fi_addr_t address;
  std::uint64_t password;
  std::size_t packet_size;  ///< The smaller of the two ranks'.
};

/// The addresses of this rank and of those in use.
class contacts {
 public:
  /// Throws `unusable`.
  contacts(endpoint& port, const directory& peers, std::size_t packet_size);

  [[nodiscard]] const std::string& own_address() const noexcept { return own_address_; }
  [[nodiscard]] std::uint64_t own_password() const noexcept { return own_.password; }

  /// Throws std::runtime_error if there is no path.
  const contact& find(peer_id peer);

 private:
  /// An address is this, the dialect, a null and the endpoint's name.
  struct preamble {
    std::uint64_t password;
    std::uint64_t packet_size;
  };

  endpoint& port_;
  const directory& peers_;
  preamble own_;
  std::string dialect_;  // Ranks can talk if they have the same.
  std::string own_address_;
  std::unordered_map<peer_id, contact> known_;
};

}  // namespace onward::detail::ofi
