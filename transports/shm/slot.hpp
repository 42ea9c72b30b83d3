#pragma once

// The cache line that carries a frame: its flag, its head and, if there is room, its body.

#include <array>
#include <cassert>
#include <cstddef>
#include <cstdint>

#include "observe/thresholds.hpp"
#include "shm/shuttle.hpp"
#include "support/ordering.hpp"
#include "transport/transport.hpp"

namespace onward::detail::shm {

// Slots that share a cache line are slower, but not wrong. Arm's lines differ among its processors,
// so a build for one with longer lines defines this itself.
#if defined(ONWARD_CACHE_LINE)
inline constexpr std::size_t line_size = ONWARD_CACHE_LINE;
#elif defined(__powerpc64__)
inline constexpr std::size_t line_size = 128;
#else
inline constexpr std::size_t line_size = 64;
#endif

/// What a slot says of its frame, in the one word that publishes it.
struct frame_flag {
  std::uint32_t number;  // Counting from 1.
  std::uint32_t head_size;
  std::uint32_t body_size;
  shuttle::place place = shuttle::nowhere;

  static constexpr std::uint32_t max_body_size = (1U << 18U) - 1;
  /// In the baton: its lower side wrote this. In a ring: its writer holds the baton. The bit lies
  /// above every place.
  static constexpr std::uint32_t mark = 0x80;
  /// In the baton: its writer had waited for the frame before. A head's size leaves this bit free.
  static constexpr std::uint32_t had_waited = 0x100;

  [[nodiscard]] constexpr std::uint64_t word() const noexcept {
    return std::uint64_t{number} << 32U | body_size << 14U | head_size << 8U | place;
  }
  static constexpr frame_flag from(std::uint64_t word) noexcept {
    const auto low = static_cast<std::uint32_t>(word);
    return {static_cast<std::uint32_t>(word >> 32U), low >> 8U & 0x38U, low >> 14U,
            static_cast<shuttle::place>(low % mark)};
  }
};
static_assert(max_head_size <= 0x3fU);

struct alignas(line_size) slot {
  ordering::atomic<std::uint64_t> flag;
  std::array<std::byte, line_size - 8> payload;

  /// Whether the body goes in the slot, after the head.
  static constexpr bool holds(std::size_t head_size, std::size_t body_size) noexcept {
    return head_size + body_size <= sizeof payload;
  }
};
static_assert(sizeof(slot::payload) >= max_head_size);

/// One slot that goes back and forth between two processes: whoever read it last may write it.
///
/// An answer then goes in the line that brought the question, which its core already has. But where
/// both sides send at once, their looks at two places only disturb each other. So a side whose
/// frame has crossed one of its peer's rests the baton for a while, when it next holds it.
///
/// - At most one side holds the baton, and only that side writes the line. While a frame is in it,
///   neither holds it.
/// - A frame here bears the number of its writer's next frame in the ring, without using it up, and
///   is read just before that one.
/// - The flag says which side wrote it, so that a side never takes its own frame for an answer.
class baton {
 public:
  /// Nobody holds this one, and it never has a frame.
  baton() = default;
  /// `line` begins as zeros. The lower side holds it first.
  baton(slot& line, bool lower) noexcept
      : line_(&line),
        own_mark_(lower ? frame_flag::mark : 0),
        at_(lower ? holder::self : holder::peer) {}

  [[nodiscard]] bool held() const noexcept { return at_ == holder::self; }
  /// Whether the next frame goes here.
  [[nodiscard]] bool ready() const noexcept { return held() && rest_ == 0; }
  [[nodiscard]] bool is(const slot& other) const noexcept { return &other == line_; }
  [[nodiscard]] slot& line() const noexcept { return *line_; }

  /// Before a pass: takes whether this side has waited, and returns whether the other had.
  bool trade_waits(bool waited) noexcept {
    waited_ = waited ? frame_flag::had_waited : 0;
    return (line_->flag.load(std::memory_order_relaxed) & frame_flag::had_waited) != 0;
  }
  /// Publishes the frame, and so gives the line away.
  void pass(frame_flag flag) noexcept {
    assert(ready());
    at_ = holder::peer;
    line_->flag.store(flag.word() | own_mark_ | waited_, std::memory_order_release);
  }
  [[nodiscard]] bool has_frame(std::uint32_t number) const noexcept {
    if (at_ != holder::peer) return false;
    const std::uint64_t word = line_->flag.load(std::memory_order_acquire);
    return (word & frame_flag::mark) != own_mark_ && frame_flag::from(word).number == number;
  }
  /// For a frame that goes in the ring instead: returns the mark for its flag.
  std::uint64_t stand_by() noexcept {
    if (!held()) return 0;
    --rest_;
    return frame_flag::mark;
  }
  /// Takes the flag of such a frame from the peer.
  void note_ring_frame(std::uint64_t word) noexcept {
    if (at_ == holder::peer && (word & frame_flag::mark) == 0) rest_ = threshold::baton_rest;
  }
  /// Once its frame has been read.
  void keep() noexcept {
    assert(at_ == holder::peer);
    at_ = holder::self;
  }

 private:
  enum class holder : std::uint8_t { nobody, self, peer };

  slot* line_ = nullptr;
  std::uint32_t own_mark_ = 0;
  std::uint32_t waited_ = 0;
  holder at_ = holder::nobody;
  std::uint8_t rest_ = 0;
};

}  // namespace onward::detail::shm
