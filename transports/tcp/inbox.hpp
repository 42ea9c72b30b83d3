#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tcp/wire.hpp"
#include "transport/transport.hpp"

namespace onward::detail::tcp {

/// Turns one peer's byte stream, cut anywhere, into calls on the sink. It makes no system call, and
/// holds memory only for a record that has arrived in part.
class inbox {
 public:
  explicit inbox(peer_id peer) noexcept : peer_(peer) {}

  /// Where the next bytes of the stream finally belong, if that is known; otherwise empty.
  [[nodiscard]] std::span<std::byte> destination(frame_sink& sink) noexcept;

  /// Takes `placed` bytes that were stored at destination(), and then `rest`. Returns false if the
  /// stream is malformed, after which it must not be called again.
  [[nodiscard]] bool consume(frame_sink& sink, std::size_t placed, bytes rest) noexcept;

  [[nodiscard]] bool said_goodbye() const noexcept { return said_goodbye_; }

 private:
  bool begin_record(frame_sink& sink, bytes& input) noexcept;
  bool extend_partial(frame_sink& sink, std::size_t count) noexcept;
  void extend_segment(frame_sink& sink, std::size_t count) noexcept;
  bool deliver(frame_sink& sink, bytes record) noexcept;

  peer_id peer_;
  bool said_goodbye_ = false;

  // A record that was cut short. Its size is the header's until that is whole.
  std::vector<std::byte> partial_;
  std::size_t filled_ = 0;

  // The bulk transfer under way: `position_` is its next byte. A peer sends them one at a time.
  segment_head position_{};
  std::size_t segment_left_ = 0;
  bool last_segment_ = true;
};

}  // namespace onward::detail::tcp
