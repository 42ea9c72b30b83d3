#pragma once

// A ring of frames from one process to one other.
//
// A frame takes one cache line, which holds its flag, its head and, if there is room, its body; so
// a small message is a single line crossing between cores. Longer bodies lie in a second ring of
// plain bytes, at places that both sides work out alike. The reader's position is shared too, but
// the writer looks at it only when what it last saw leaves no room.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "support/processor.hpp"
#include "transport/transport.hpp"

namespace onward::detail::shm {

inline constexpr std::size_t line_size = 64;

struct alignas(line_size) slot {
  /// The frame's number, counting from 1, then its body's size in 24 bits and its head's in 8.
  std::atomic<std::uint64_t> flag;
  std::array<std::byte, line_size - 8> payload;
};
static_assert(sizeof(slot::payload) >= max_head_size);

/// How far one side has come. Both counts wrap, and the rings' sizes divide their range.
struct alignas(8) position {  // Clang makes an atomic of it lock-free only if it is aligned.
  std::uint32_t frames = 0;
  std::uint32_t data = 0;
};

struct alignas(8) stretch {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;
};

/// The start of a ring's memory, which begins as zeros. The bytes for bodies follow it.
struct ring_memory {
  static constexpr std::uint32_t slot_count = 256;

  alignas(4096) std::atomic<position> consumed;
  alignas(2 * line_size) std::atomic<stretch> coming;  // A hint: what is written of the next body.
  alignas(2 * line_size) std::array<slot, slot_count> slots;
};
static_assert(std::atomic<position>::is_always_lock_free);

class ring_view {
 public:
  ring_view() = default;
  /// `data_size` is a power of two.
  ring_view(std::byte* memory, std::uint32_t data_size) noexcept
      : ring_(reinterpret_cast<ring_memory*>(memory)),
        data_(memory + sizeof(ring_memory)),
        data_size_(data_size) {}

  static constexpr std::size_t footprint(std::uint32_t data_size) noexcept {
    return sizeof(ring_memory) + data_size;
  }
  /// With this bound a body always fits an empty ring, wherever the last one ended.
  static constexpr std::size_t max_body(std::uint32_t data_size) noexcept { return data_size / 2; }

 protected:
  [[nodiscard]] slot& slot_after(std::uint32_t frames) const noexcept {
    return ring_->slots[(at_.frames + frames) % ring_memory::slot_count];
  }
  [[nodiscard]] slot& next_slot() const noexcept { return slot_after(0); }
  /// Where the next body starts: it does not wrap, so it may skip the ring's end.
  [[nodiscard]] std::uint32_t start_of_body(std::uint32_t size) const noexcept {
    const std::uint32_t left = data_size_ - (at_.data & (data_size_ - 1));
    return size <= left ? at_.data : at_.data + left;
  }
  static constexpr std::uint32_t whole_lines(std::uint32_t size) noexcept {
    return (size + line_size - 1) / line_size * line_size;
  }
  [[nodiscard]] std::byte* body_at(std::uint32_t start) const noexcept {
    return data_ + (start & (data_size_ - 1));
  }

  ring_memory* ring_ = nullptr;
  std::byte* data_ = nullptr;
  std::uint32_t data_size_ = 0;
  position at_;
};

class ring_writer : public ring_view {
 public:
  using ring_view::ring_view;

  /// Publishes a frame that fits its slot, if it can do so without a call or a look at the reader.
  template <std::size_t HeadSize>
  [[gnu::always_inline]] bool try_write_small(const std::byte* head,
                                              const frame_body& body) noexcept {
    constexpr std::size_t room = std::min(sizeof(slot::payload) - HeadSize, small_copy_limit);
    if (body.size > room || body.buffer.shape != nullptr ||
        at_.frames - seen_.frames >= ring_memory::slot_count) {
      return false;
    }
    slot& to = next_slot();
    for (std::size_t i = 0; i != HeadSize; i += 8) copy_word(to.payload.data() + i, head + i);
    copy_small(to.payload.data() + HeadSize, body.contiguous(), body.size);
    publish(to, HeadSize, body.size);
    // In a stream, stores would otherwise queue up behind each slot's wait for its line.
    prefetch_to_write(&slot_after(4));
    return true;
  }

  /// Publishes a frame, or returns false if there is no room.
  bool try_write(bytes head, const frame_body& body) noexcept {
    const bool fits_slot = head.size() + body.size <= sizeof(slot::payload);
    const auto size = static_cast<std::uint32_t>(body.size);
    const std::uint32_t start = fits_slot ? at_.data : start_of_body(size);
    const position after{at_.frames + 1, fits_slot ? start : start + whole_lines(size)};
    if (!has_room(after)) [[unlikely]] {
      seen_ = ring_->consumed.load(std::memory_order_acquire);
      if (!has_room(after)) return false;
    }

    // The reader spins on the slot and takes the line back at each look, so the body goes first,
    // and the stores to the slot follow each other closely.
    slot& to = next_slot();
    // The later chunks of a long message overlap with the reader's work as it is.
    if (size > page && body.offset == 0) {
      fill_in_pieces(start, body);
    } else {
      fill(fits_slot ? to.payload.data() + head.size() : body_at(start), body);
    }
    for (std::size_t i = 0; i < head.size(); i += 8) copy_word(&to.payload[i], &head[i]);
    publish(to, head.size(), size);
    at_.data = after.data;
    return true;
  }

 private:
  static constexpr std::uint32_t page = 4096;

  static void copy_word(std::byte* to, const std::byte* from) noexcept {
    std::uint64_t word = 0;
    std::memcpy(&word, from, sizeof word);
    word = loaded_alone(word);
    std::memcpy(to, &word, sizeof word);
  }

  void publish(slot& to, std::size_t head_size, std::size_t body_size) noexcept {
    to.flag.store(std::uint64_t{++at_.frames} << 32U | body_size << 8U | head_size,
                  std::memory_order_release);
  }

  /// The reader's core holds these lines from the last lap. Asking for them all at once hides the
  /// time that each takes to come. For long bodies memcpy does better by itself.
  static void fill(std::byte* to, const frame_body& body) noexcept {
    if (body.size <= page) {
      for (std::size_t i = 0; i < body.size; i += line_size) prefetch_to_write(to + i);
    }
    body.copy_to(to);
  }

  /// An idle reader fetches each piece while the next is written, so both cores work at once.
  void fill_in_pieces(std::uint32_t start, const frame_body& body) noexcept {
    const auto size = static_cast<std::uint32_t>(body.size);
    const std::uint32_t piece = std::max(page, whole_lines(size / 8));
    for (std::uint32_t done = 0; done < size; done += piece) {
      if (done != 0) ring_->coming.store({start, start + done}, std::memory_order_relaxed);
      fill(body_at(start) + done, {body.buffer, done, std::min(piece, size - done)});
    }
  }

  [[nodiscard]] bool has_room(position after) const noexcept {
    return after.frames - seen_.frames <= ring_memory::slot_count &&
           after.data - seen_.data <= data_size_;
  }

  position seen_;
};

class ring_reader : public ring_view {
 public:
  using ring_view::ring_view;

  [[nodiscard]] bool has_frame() const noexcept {
    return next_slot().flag.load(std::memory_order_acquire) >> 32U ==
           static_cast<std::uint32_t>(at_.frames + 1);
  }

  /// For a reader that has no frame: fetches what is written of the next.
  void fetch_ahead() noexcept {
    const stretch ready = ring_->coming.load(std::memory_order_relaxed);
    if (ready.end == fetched_.end) return;
    std::uint32_t next = ready.begin == fetched_.begin ? fetched_.end : ready.begin;
    fetched_ = ready;
    if (ready.begin - at_.data >= data_size_) return;  // That frame has been read.
    for (; next - ready.begin < ready.end - ready.begin; next += line_size) {
      __builtin_prefetch(body_at(next), 0, 2);
    }
  }

  /// Requires has_frame(). Calls take(head, body), and then gives the room back.
  template <class Taker>
  void read(Taker take) noexcept {
    const slot& from = next_slot();
    const std::uint64_t flag = from.flag.load(std::memory_order_relaxed);
    const std::size_t head_size = flag & 0xffU;
    const std::uint32_t size = static_cast<std::uint32_t>(flag) >> 8U;
    const std::byte* body = from.payload.data() + head_size;
    if (head_size + size > sizeof(slot::payload)) {
      const std::uint32_t start = start_of_body(size);
      body = body_at(start);
      at_.data = start + whole_lines(size);
      // They travel while the frame is matched.
      const std::size_t early = std::min<std::size_t>(size, 1024);
      for (std::size_t i = 0; i < early; i += line_size) __builtin_prefetch(body + i);
    }
    ++at_.frames;
    take(bytes(from.payload.data(), head_size), bytes(body, size));
    ring_->consumed.store(at_, std::memory_order_release);
  }

 private:
  stretch fetched_;
};

}  // namespace onward::detail::shm
