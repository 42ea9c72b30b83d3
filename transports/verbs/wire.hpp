// What verbs transports say to each other, and to themselves through work request identifiers.
#pragma once

#include <bit>
#include <cstdint>

#include "process/job_map.hpp"
#include "transport/transport.hpp"

namespace onward::detail::verbs {

enum class message_kind : std::uint8_t {
  frame,
  folded,    ///< A frame whose header lies within its head; see below.
  credits,   ///< Nothing but the header. The only kind that spends no credit.
  greeting,  ///< Each side's first message. It fills a packet, to prove the path's MTU.
  notice,    ///< The writes of the bulk transfer named in the head have all been placed.
  widen,     ///< The sender grants as many new credits as the head says.
  narrow,    ///< The sender gives up as many credits as the head says.
  goodbye,
};

inline constexpr const char* malformed_message = "it sent a malformed message";

/// Starts every send. The head and the body follow.
struct message_header {
  std::uint8_t head_size;
  message_kind kind;
  std::uint8_t credits;  // Receive buffers that the sender has posted again.
  std::uint8_t starved;  // This message took the sender's last credit.
  std::uint32_t unused;
};

/// mlx5 delivers a send of up to 32 bytes within its completion entry, which saves a write across
/// the bus and a cache miss. The head of an eager message takes 24, but three bytes of its first
/// word are 0. So its header travels in those, and 8 bytes of data still fit.
inline constexpr std::size_t folded_head_size = 24;
inline constexpr auto folded_bytes =
    std::bit_cast<std::uint64_t>(message_header{0, message_kind{0xff}, 0xff, 0xff, 0});

inline constexpr std::size_t max_overhead = sizeof(message_header) + max_head_size;
static_assert(max_overhead == 64, "a receive buffer is a whole number of cache lines");

/// How many messages a peer may send before it hears back. Credits travel with any message, or
/// alone once half the window is due. So at most two such messages can be under way, and two spare
/// buffers take them: returning credits never needs one.
///
/// That holds while the window changes, because the receiver's idea of it is never the smaller:
/// it widens before the sender hears of that, and narrows afterwards.
struct credit_window {
  std::uint8_t credits = 0;

  [[nodiscard]] constexpr unsigned threshold() const noexcept { return (credits + 1U) / 2; }
  [[nodiscard]] constexpr unsigned buffers() const noexcept { return credits + 2U; }
};

/// One side's half of a connection.
struct offer {
  enum class step : std::uint8_t { request, acceptance, refusal };

  job_secret secret;
  std::int32_t source;
  std::int32_t target;
  std::uint32_t queue_pair;
  credit_window granted;
  credit_window kept_when_idle;  // Credits beyond these are of use to the source's other peers.
  step kind;
  std::uint8_t unused;
};

/// The wr_id of a send. A failed completion has little else that is valid.
struct work_id {
  enum class purpose : std::uint8_t {
    message,
    greeting,
    notice,
    goodbye,
    write,  ///< Of a bulk transfer.
    put,    ///< A piece of an access.
    heartbeat,
    fetch,  ///< A read or an atomic.
  };
  static constexpr std::uint16_t no_buffer = UINT16_MAX;

  purpose kind;
  std::uint8_t slots;    // The send slots that its completion frees; 0 if it asked for none.
  std::uint16_t buffer;  // The send buffer that it holds.
  std::int32_t peer;
};
static_assert(sizeof(work_id) == sizeof(std::uint64_t));

}  // namespace onward::detail::verbs
