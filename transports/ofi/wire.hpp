// A packet is a header and any number of records, end to end and with no padding. A packet with no
// records is an acknowledgement. That and a query have no number of their own.
#pragma once

#include <cstdint>

namespace onward::detail::ofi {

/// Part of every address, so that ranks with different formats never talk.
inline constexpr int wire_version = 4;

/// A sender stays fewer than this many packets ahead of the last acknowledgement. The provider's
/// completions would not bound those that its receiver must keep while it waits for an earlier one.
inline constexpr std::uint32_t packet_reach = 128;

struct packet_header {
  /// The receiver's random number. It has told only the job, through the launcher.
  std::uint64_t password;
  std::int32_t source;
  /// Packets may arrive in any order. In an acknowledgement: how many have arrived in order.
  /// In a query: how many must have.
  std::uint32_t sequence;
};

enum class record_kind : std::uint16_t {
  frame,
  notice,  ///< A bulk transfer is in place. The head is its number.
  goodbye,
  query,  ///< Asks for an acknowledgement. It is alone in its packet.
};

/// The head follows, and then the body.
struct record_header {
  record_kind kind;
  std::uint16_t head_size;
  std::uint32_t body_size;
};

}  // namespace onward::detail::ofi
