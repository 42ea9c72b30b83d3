// The byte stream of a connection, once the handshake is over: a sequence of records, each a
// record_header, a head and a body.
#pragma once

#include <cstddef>
#include <cstdint>

namespace onward::detail::tcp {

inline constexpr std::size_t max_frame_body = std::size_t{64} << 10U;

/// A bulk transfer goes in segments of up to this size, so that frames can pass between them.
inline constexpr std::size_t max_segment = std::size_t{2} << 20U;

enum class record_kind : std::uint16_t {
  frame = 1,
  segment,       ///< Its head is a segment_head, and its body goes straight to the destination.
  last_segment,  ///< The same, and it ends its transfer.
  goodbye,       ///< The end of the stream that follows is no failure.
};

struct record_header {
  record_kind kind;
  std::uint16_t head_size;
  std::uint32_t body_size;
};

struct segment_head {
  std::uint64_t transfer;
  std::uint64_t offset;
};

}  // namespace onward::detail::tcp
