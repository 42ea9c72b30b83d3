#pragma once

// What the ranks of a window say to each other, on a communicator of its own.

#include <array>
#include <cstddef>
#include <cstdint>

#include <onward/reduction.hpp>

namespace onward::detail {

enum window_tag : int {
  hello_tag,    ///< An origin's first word to a target, which then starts a service for it.
  request_tag,  ///< A window_request.
  sequel_tag,   ///< What did not fit in the request: its layout, then its operand.
  reply_tag,    ///< In the order of the requests. An empty reply to a read is a refusal.
  exposed_tag,
  ended_tag,
};

enum class request_kind : std::uint8_t {
  put,
  get,
  accumulate,
  fetch_and_accumulate,
  compare_and_swap,  ///< The operand is the expected value, then the desired one.
  flush,             ///< The reply is one byte: whether a write has been refused since the last.
  lock,
  unlock,  ///< Also a flush.
};

struct request_head {
  request_kind kind{};
  reduce_op op{};
  scalar_type type{};
  std::uint8_t exclusive = 0;
  std::uint32_t unused = 0;
  std::int64_t offset = 0;
  std::uint64_t size = 0;
  std::uint64_t layout_size = 0;
  std::uint64_t operand_size = 0;
};

/// It is sent only as far as it is filled.
struct window_request {
  request_head head;
  std::array<std::byte, 512> operand;

  [[nodiscard]] bool holds_operand() const noexcept { return head.operand_size <= operand.size(); }
};

inline constexpr std::size_t max_swap_size = 32;

constexpr bool returns_data(request_kind kind) noexcept {
  return kind == request_kind::get || kind == request_kind::fetch_and_accumulate ||
         kind == request_kind::compare_and_swap;
}

}  // namespace onward::detail
