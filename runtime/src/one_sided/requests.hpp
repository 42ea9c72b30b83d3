#pragma once

// What the ranks of a window say to each other, on a communicator of its own.

#include <array>
#include <cstddef>
#include <cstdint>

#include <onward/detail/window_access.hpp>

namespace onward::detail {

enum window_tag : int {
  hello_tag,    ///< An origin's first word to a target, which then starts a service for it.
  request_tag,  ///< A window_request.
  sequel_tag,   ///< What did not fit in the request: its layout, then its operand.
  reply_tag,    ///< In the order of the requests. An empty one is a refusal.
  exposed_tag,
  ended_tag,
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

/// An operand up to this size goes in its request.
inline constexpr std::size_t max_inline_operand = 512;

/// It is sent only as far as it is filled.
template <std::size_t Capacity>
struct window_request {
  request_head head;
  std::array<std::byte, Capacity> operand;
};

/// Without its layout's size.
inline request_head head_of(const window_access& access) noexcept {
  return {.kind = access.kind,
          .op = access.op,
          .type = access.type,
          .offset = access.target.offset,
          .size = access.target.size,
          .operand_size = access.operand.size};
}

constexpr bool is_update(request_kind kind) noexcept {
  return kind != request_kind::put && kind != request_kind::get;
}

constexpr bool returns_data(request_kind kind) noexcept {
  return kind == request_kind::get || kind == request_kind::fetch_and_accumulate ||
         kind == request_kind::compare_and_swap;
}

}  // namespace onward::detail
