#pragma once

#include <sys/uio.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "tcp/wire.hpp"
#include "transport/transport.hpp"

namespace onward::detail::tcp {

/// What one peer's socket has yet to take, as a byte stream. Headers and small bodies are copied
/// end to end, so that a burst leaves in one piece; large bodies stay where they are. Being here
/// commits nothing: a frame counts only once the kernel has its last byte.
class outbox {
 public:
  /// gather() never needs more.
  static constexpr std::size_t max_pieces = 64;

  [[nodiscard]] bool empty() const noexcept { return pieces_.empty(); }
  /// How many bytes gather() offers.
  [[nodiscard]] std::size_t size() const noexcept { return added_ - written_; }
  [[nodiscard]] bool has_room() const noexcept;

  /// Requires has_room().
  void add_frame(bytes head, const frame_body& body);
  /// `source` is not empty.
  void add_bulk(std::uint64_t local, std::uint64_t remote, bytes source);
  /// It follows all that was added before, and nothing may follow it.
  void add_goodbye();

  /// The next bytes to write. Returns how many entries it filled.
  std::size_t gather(std::span<iovec, max_pieces> vectors) const noexcept;
  /// The kernel took `count` of them.
  void advance(std::size_t count);

  /// How many frames have been added, and not yet counted by take_committed().
  [[nodiscard]] std::size_t frames_held() const noexcept { return frame_ends_.size(); }
  /// How many more frames the kernel has taken whole.
  std::size_t take_committed() noexcept;
  /// The local name of the next bulk transfer that the kernel has taken whole.
  std::optional<std::uint64_t> take_finished_bulk() noexcept;

 private:
  struct piece {
    const std::byte* data;  // Null for the next bytes of `copies_`.
    std::size_t size;
  };
  struct bulk {
    std::uint64_t local;
    segment_head next;
    bytes unsent;
  };

  std::byte* add_copy(std::size_t size);
  std::byte* add_record(record_kind kind, bytes head, std::size_t body_size, std::size_t copied);
  void add_reference(bytes data);
  void refill();

  std::deque<piece> pieces_;
  std::vector<std::byte> copies_;
  std::size_t copies_written_ = 0;

  // Positions in the stream.
  std::uint64_t added_ = 0;
  std::uint64_t written_ = 0;
  std::uint64_t segment_end_ = 0;
  std::deque<std::uint64_t> frame_ends_;

  // The first `bulks_done_` are written, and the next has one segment among the pieces.
  std::deque<bulk> bulks_;
  std::size_t bulks_done_ = 0;
  bool owes_goodbye_ = false;
};

}  // namespace onward::detail::tcp
