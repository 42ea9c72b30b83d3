#pragma once

// The cache line that carries a frame: its flag, its head and, if there is room, its body.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "shm/shuttle.hpp"
#include "transport/transport.hpp"

namespace onward::detail::shm {

inline constexpr std::size_t line_size = 64;

/// What a slot says of its frame, in the one word that publishes it.
struct frame_flag {
  std::uint32_t number;  // Counting from 1.
  std::uint32_t head_size;
  std::uint32_t body_size;
  shuttle::place place = shuttle::nowhere;

  static constexpr std::uint32_t max_body_size = (1U << 18U) - 1;
  static constexpr std::uint32_t spare_bit = 0x80;  // Above every place.

  [[nodiscard]] constexpr std::uint64_t word() const noexcept {
    return std::uint64_t{number} << 32U | body_size << 14U | head_size << 8U | place;
  }
  static constexpr frame_flag from(std::uint64_t word) noexcept {
    const auto low = static_cast<std::uint32_t>(word);
    return {static_cast<std::uint32_t>(word >> 32U), low >> 8U & 0x3fU, low >> 14U,
            static_cast<shuttle::place>(low % spare_bit)};
  }
};
static_assert(max_head_size <= 0x3fU);

struct alignas(line_size) slot {
  std::atomic<std::uint64_t> flag;
  std::array<std::byte, line_size - 8> payload;
};
static_assert(sizeof(slot::payload) >= max_head_size);

/// One slot that goes back and forth between two processes: whoever read it last may write it.
///
/// An answer then goes in the line that brought the question, which its core already has. A frame
/// here takes no number from the ring; it comes just before the ring's frame of the same number.
class baton {
 public:
  /// Nobody holds this one, and it never has a frame.
  baton() = default;
  /// `line` begins as zeros. The lower side holds it first.
  baton(slot& line, bool lower) noexcept
      : line_(&line),
        own_mark_(lower ? frame_flag::spare_bit : 0),
        at_(lower ? holder::self : holder::peer) {}

  [[nodiscard]] bool held() const noexcept { return at_ == holder::self; }
  [[nodiscard]] bool is(const slot& other) const noexcept { return &other == line_; }
  [[nodiscard]] slot& line() const noexcept { return *line_; }

  /// Requires held(). Publishes the frame, and so gives the line away.
  void pass(frame_flag flag) noexcept {
    at_ = holder::peer;
    line_->flag.store(flag.word() | own_mark_, std::memory_order_release);
  }
  [[nodiscard]] bool has_frame(std::uint32_t number) const noexcept {
    if (at_ != holder::peer) return false;
    const std::uint64_t word = line_->flag.load(std::memory_order_acquire);
    return (word & frame_flag::spare_bit) != own_mark_ && frame_flag::from(word).number == number;
  }
  /// Once its frame has been read.
  void keep() noexcept { at_ = holder::self; }

 private:
  enum class holder : std::uint8_t { nobody, self, peer };

  slot* line_ = nullptr;
  std::uint64_t own_mark_ = 0;
  holder at_ = holder::nobody;
};

}  // namespace onward::detail::shm
