#pragma once

// A ring of frames from one process to one other.
//
// A frame takes one slot, so a small message is a single line crossing between cores. That is the
// pair's baton if the writer holds it, and otherwise the next of the ring. Longer bodies lie in the
// pair's shuttle if the writer holds enough of it, and otherwise in a second ring of plain bytes,
// at places that both sides work out alike. The reader's position is shared too, but the writer
// looks at it only when what it last saw leaves no room.

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "shm/shuttle.hpp"
#include "shm/slot.hpp"
#include "support/processor.hpp"
#include "transport/transport.hpp"

namespace onward::detail::shm {

/// How far one side has come. Both counts wrap, and the rings' sizes divide their range.
struct alignas(8) position {  // Clang makes an atomic of it lock-free only if it is aligned.
  std::uint32_t frames = 0;
  std::uint32_t data = 0;
};

/// The start of a ring's memory, which begins as zeros. The bytes for bodies follow it.
struct ring_memory {
  static constexpr std::uint32_t slot_count = 256;

  alignas(4096) std::atomic<position> consumed;
  alignas(2 * line_size) std::array<slot, slot_count> slots;
};
static_assert(std::atomic<position>::is_always_lock_free);

/// What one side knows of the memory that a pair's two rings share.
struct pair_memory {
  shuttle bodies;
  baton frame;

  static constexpr std::size_t footprint(std::uint32_t data_size) noexcept {
    return data_size + sizeof(slot);
  }
  static pair_memory over(std::byte* memory, std::uint32_t data_size, bool lower) noexcept {
    return {{memory, data_size, lower}, {*reinterpret_cast<slot*>(memory + data_size), lower}};
  }
};

class ring_view {
 public:
  ring_view() = default;
  /// `data_size` is a power of two.
  ring_view(std::byte* memory, std::uint32_t data_size, pair_memory& with_peer) noexcept
      : ring_(reinterpret_cast<ring_memory*>(memory)),
        data_(memory + sizeof(ring_memory)),
        pair_(&with_peer),
        data_size_(data_size) {}

  static constexpr std::size_t footprint(std::uint32_t data_size) noexcept {
    return sizeof(ring_memory) + data_size;
  }
  /// Such a body always fits an empty ring, wherever the last one ended, with room for another.
  static constexpr std::size_t max_body(std::uint32_t data_size) noexcept {
    return std::min(data_size / 4, frame_flag::max_body_size);
  }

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
  pair_memory* pair_ = nullptr;
  std::uint32_t data_size_ = 0;
  position at_;
};

class ring_writer : public ring_view {
 public:
  using ring_view::ring_view;

  using head_words = std::array<std::uint64_t, 3>;
  static constexpr std::size_t max_short_body = small_copy_limit;
  static_assert(sizeof(head_words) + max_short_body <= sizeof(slot::payload));

  /// try_write() for a body of at most max_short_body, with no call.
  [[gnu::always_inline]] bool try_write_short(const head_words& head, const void* body,
                                              std::size_t size) noexcept {
    const bool by_baton = pair_->frame.held();
    if (!by_baton && !has_slot()) return false;
    slot& to = by_baton ? pair_->frame.line() : next_slot();
    for (std::size_t i = 0; i != head.size(); ++i) std::memcpy(&to.payload[8 * i], &head[i], 8);
    copy_small(&to.payload[sizeof head], body, size);
    publish(by_baton, sizeof head, size);
    return true;
  }

  /// Publishes a frame, or returns false if there is no room.
  bool try_write(bytes head, const frame_body& body) noexcept {
    const bool by_baton = pair_->frame.held();
    if (!by_baton && !has_slot()) return false;
    // The reader spins on the slot and takes the line back at each look, so the body goes first,
    // and the stores to the slot follow each other closely.
    slot& to = by_baton ? pair_->frame.line() : next_slot();
    const auto size = static_cast<std::uint32_t>(body.size);
    shuttle::place place = shuttle::nowhere;
    if (head.size() + size <= sizeof(slot::payload)) {
      body.copy_to(to.payload.data() + head.size());
    } else if (place = pair_->bodies.give(size); place != shuttle::nowhere) {
      body.copy_to(pair_->bodies.at(place));
    } else if (!try_fill_ring(body)) {
      return false;
    }
    for (std::size_t i = 0; i < head.size(); i += 8) copy_word(&to.payload[i], &head[i]);
    publish(by_baton, head.size(), size, place);
    return true;
  }

 private:
  static void copy_word(std::byte* to, const std::byte* from) noexcept {
    std::uint64_t word = 0;
    std::memcpy(&word, from, sizeof word);
    word = loaded_alone(word);
    std::memcpy(to, &word, sizeof word);
  }

  void publish(bool by_baton, std::size_t head_size, std::size_t body_size,
               shuttle::place place = shuttle::nowhere) noexcept {
    const frame_flag flag{at_.frames + 1, static_cast<std::uint32_t>(head_size),
                          static_cast<std::uint32_t>(body_size), place};
    if (by_baton) return pair_->frame.pass(flag);
    next_slot().flag.store(flag.word(), std::memory_order_release);
    at_.frames = flag.number;
    // In a stream, stores would otherwise queue up behind each slot's wait for its line.
    prefetch_to_write(&slot_after(2));
  }

  bool try_fill_ring(const frame_body& body) noexcept {
    const auto size = static_cast<std::uint32_t>(body.size);
    const std::uint32_t start = start_of_body(size);
    if (!has_room_until(start + whole_lines(size))) return false;
    fill(body_at(start), body);
    at_.data = start + whole_lines(size);
    if (size <= 4 * line_size) {  // As for slots, on the guess that more of this size follow.
      const std::uint32_t later = at_.data + 2 * whole_lines(size);
      for (std::uint32_t i = 0; i < size; i += line_size) prefetch_to_write(body_at(later + i));
    }
    return true;
  }

  /// The reader's core holds these lines from the last lap. Asking for them all at once hides the
  /// time that each takes to come. For long bodies memcpy does better by itself.
  static void fill(std::byte* to, const frame_body& body) noexcept {
    if (body.size <= 2048) {
      for (std::size_t i = 0; i < body.size; i += line_size) prefetch_to_write(to + i);
    }
    body.copy_to(to);
  }

  [[gnu::always_inline]] bool has_slot() noexcept {
    return has_room([&] { return at_.frames - seen_.frames < ring_memory::slot_count; });
  }
  bool has_room_until(std::uint32_t end) noexcept {
    return has_room([&] { return end - seen_.data <= data_size_; });
  }
  template <class Test>
  [[gnu::always_inline]] bool has_room(Test fits) noexcept {
    if (fits()) [[likely]] {
      return true;
    }
    seen_ = ring_->consumed.load(std::memory_order_acquire);
    return fits();
  }

  position seen_;
};

class ring_reader : public ring_view {
 public:
  using ring_view::ring_view;

  [[nodiscard]] bool ring_has_frame() const noexcept {
    const std::uint64_t word = next_slot().flag.load(std::memory_order_acquire);
    return frame_flag::from(word).number == at_.frames + 1;
  }
  /// The slot of the next frame, or null if that has not come.
  [[nodiscard]] const slot* next_frame() const noexcept {
    // The ring first: its frame, once seen, makes an earlier one in the baton visible too.
    const bool in_ring = ring_has_frame();
    if (pair_->frame.has_frame(at_.frames + 1)) return &pair_->frame.line();
    return in_ring ? &next_slot() : nullptr;
  }

  /// Takes what next_frame() gave. Calls take(head, body). A release() must follow soon.
  template <class Taker>
  void read(const slot& from, Taker take) noexcept {
    const bool in_ring = !pair_->frame.is(from);
    const auto flag = frame_flag::from(from.flag.load(std::memory_order_relaxed));
    const bytes head(from.payload.data(), flag.head_size);
    if (flag.head_size + flag.body_size <= sizeof(slot::payload)) [[likely]] {
      // For a stream. Any further would hinder the writer.
      if (in_ring) __builtin_prefetch(&slot_after(2));
      take(head, bytes(head.data() + head.size(), flag.body_size));
    } else {
      const std::byte* body =
          flag.place != shuttle::nowhere ? pair_->bodies.at(flag.place) : pass_body(flag.body_size);
      // They travel while the frame is matched.
      const std::size_t early = std::min<std::size_t>(flag.body_size, 1024);
      for (std::size_t i = 0; i < early; i += line_size) __builtin_prefetch(body + i);
      take(head, bytes(body, flag.body_size));
      // A writer may be waiting for just this room.
      flag.place != shuttle::nowhere ? pair_->bodies.keep(flag.place, flag.body_size) : release();
    }
    if (in_ring) [[likely]] {
      at_.frames = flag.number;
    } else {
      pair_->frame.keep();
    }
  }
  /// Gives back the room of all that has been read.
  void release() noexcept { ring_->consumed.store(at_, std::memory_order_release); }

 private:
  const std::byte* pass_body(std::uint32_t size) noexcept {
    const std::uint32_t start = start_of_body(size);
    at_.data = start + whole_lines(size);
    return body_at(start);
  }
};

}  // namespace onward::detail::shm
