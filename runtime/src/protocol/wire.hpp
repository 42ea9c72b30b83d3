#pragma once

// The heads of the protocol's frames. Every host of a job has the same byte order.

#include <cstdint>
#include <span>

#include <onward/message.hpp>

#include "transport/transport.hpp"

namespace onward::detail {

enum class frame_kind : std::uint8_t {
  eager = 1,  ///< A whole message, paid for with credit.
  envelope,   ///< A message without its data. Its body is the token of its source, if that is lent.
  go,         ///< A receive has taken this envelope, and wants `size` bytes.
  data,       ///< A piece of a matched message, which ends where the one before began.
  ack,        ///< The message has reached the level that its sender asked for.
  credit,     ///< Nothing but the credit that every frame may carry.
  retract,    ///< Drop this message, unless a receive has taken it.
  retracted,  ///< It was dropped.
  recall,     ///< Give up this much credit, as far as you hold it.
  refund,     ///< This much is given up.
  detour,     ///< The sender is running, and has given up so many paths to the receiver.
  reclaim,    ///< Do not read this message's source, unless a receive has taken it.
  reclaimed,  ///< It will not be read.
};

struct frame_prefix {
  frame_kind kind{};
  completion level = completion::committed;  // Of an eager frame or an envelope.
  std::uint8_t poisoned = 0;                 // Of the same; see collectives/collective.hpp.
  std::uint8_t has_token = 0;                // Of a go frame.
  std::uint32_t credit = 0;                  // Returned to the frame's receiver.
};

/// An eager message that needs no answer.
struct short_head {
  frame_prefix prefix;
  match_key key;
};

/// An eager message that needs an ack; an envelope; retract and reclaim frames.
struct message_head {
  frame_prefix prefix;
  match_key key;
  std::uint64_t transfer;
  std::uint64_t size;
};

/// Data, ack, credit, retracted and reclaimed frames. `transfer` is in their receiver's table.
struct transfer_head {
  frame_prefix prefix;
  std::uint64_t transfer;
};

/// Recall, refund and detour frames.
struct number_head {
  frame_prefix prefix;
  std::uint64_t number;
};

struct go_head {
  frame_prefix prefix;
  std::uint64_t transfer;
  std::uint64_t destination;  // The receive's own transfer.
  std::uint64_t size;
  region_token token;
};

static_assert(sizeof(short_head) == 24 && sizeof(message_head) == 40);
static_assert(sizeof(transfer_head) == 16 && sizeof(go_head) <= max_head_size);

template <class Head>
bytes bytes_of(const Head& head) noexcept {
  return std::as_bytes(std::span(&head, 1));
}

/// The credit that an eager message spends: the memory that it takes while nobody wants it.
constexpr std::size_t credit_cost(std::size_t size) noexcept { return size + 128; }

}  // namespace onward::detail
