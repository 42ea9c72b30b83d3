#pragma once

// A ring of frames from one process to one other. docs/shared-memory.md has a diagram.
//
// A frame takes one slot, so a small message is a single line crossing between cores. That is the
// pair's baton if that is ready, and otherwise the next of the ring. Longer bodies lie in the
// pair's shuttle if the writer holds enough of it, and otherwise in a second ring of plain bytes,
// at places that both sides work out alike.
//
// - The writer fills a slot and its body before it stores the slot's flag, and the reader touches
//   neither until it has loaded a flag with the number that it expects.
// - The reader stores its position only after it has finished with all that lies before it, and the
//   writer never gets more than one lap ahead of a position that it has loaded. It loads a new one
//   only when the last leaves no room.

#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>

#include "observe/counters.hpp"
#include "observe/thresholds.hpp"
#include "shm/shuttle.hpp"
#include "shm/slot.hpp"
#include "support/ordering.hpp"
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

  alignas(4096) ordering::atomic<position> consumed;
  alignas(2 * line_size) std::array<slot, slot_count> slots;
};
static_assert(ordering::atomic<position>::is_always_lock_free);

/// Rings and batons start on pages. So that the lines of one poll do not all fall in one set of the
/// cache, each pair starts at its own slot of the page: its colour.
inline constexpr unsigned colours = 4096 / line_size;

/// What one side knows of the memory that a pair's two rings share.
struct pair_memory {
  shuttle bodies;
  baton head;

  static constexpr std::size_t footprint(std::uint32_t data_size) noexcept {
    return data_size + colours * sizeof(slot);
  }
  static pair_memory over(std::byte* memory, std::uint32_t data_size, bool lower,
                          unsigned colour = 0) noexcept {
    slot& line = reinterpret_cast<slot*>(memory + data_size)[colour % colours];
    return {{memory, data_size, lower}, {line, lower}};
  }
};

class ring_view {
 public:
  ring_view() = default;
  /// `data_size` is a power of two.
  ring_view(std::byte* memory, std::uint32_t data_size, pair_memory& with_peer,
            unsigned colour = 0) noexcept
      : ring_(reinterpret_cast<ring_memory*>(memory)),
        data_(memory + sizeof(ring_memory)),
        pair_(&with_peer),
        data_size_(data_size),
        at_{colour % colours, 0} {
    assert(std::has_single_bit(data_size));
  }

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
  static_assert(slot::holds(sizeof(head_words), max_short_body));

  /// try_write() for a body of at most max_short_body, with no call.
  [[gnu::always_inline]] bool try_write_short(const head_words& head, const void* body,
                                              std::size_t size) noexcept {
    assert(size <= max_short_body);
    if (size > max_short_body) __builtin_unreachable();  // So only the slot's branch is compiled.
    return try_place(std::as_bytes(std::span(head)), size,
                     [&](std::byte* to) { copy_small(to, body, size); });
  }

  /// Publishes a frame, or returns false if there is no room.
  bool try_write(bytes head, const frame_body& body) noexcept {
    return try_place(head, body.size, [&](std::byte* to) { body.copy_to(to); });
  }

 private:
  /// The one place that chooses where a frame's head and body go.
  template <class Copier>
  [[gnu::always_inline]] bool try_place(bytes head, std::size_t body_size,
                                        Copier copy_body) noexcept {
    assert(head.size() <= max_head_size && head.size() % 8 == 0);
    assert(body_size <= max_body(data_size_));
    const bool by_baton = pair_->head.ready();
    if (!by_baton && !has_slot()) return false;
    slot& to = by_baton ? pair_->head.line() : next_slot();
    const auto size = static_cast<std::uint32_t>(body_size);
    shuttle::place place = shuttle::nowhere;

    // The reader spins on the slot and takes the line back at each look. So a body that lies
    // elsewhere goes first, and the stores to the slot follow each other closely.
    const bool in_slot = slot::holds(head.size(), body_size);
    if (!in_slot) {
      place = pair_->bodies.give(size);
      const bool by_shuttle = place != shuttle::nowhere;
      std::byte* room = by_shuttle ? pair_->bodies.at(place) : take_ring_room(size);
      if (room == nullptr) return false;
      copy_body(room);
      if (!by_shuttle) prefetch_for_stream(size);
      tally(by_shuttle ? counter::shuttle_bodies : counter::ring_bodies);
    }
    // Within the slot the head goes first. The other order slows a stream by a sixth or more.
    for (std::size_t i = 0; i < head.size(); i += 8) copy_word(&to.payload[i], &head[i]);
    if (in_slot) copy_body(to.payload.data() + head.size());
    publish(by_baton, {at_.frames + 1, static_cast<std::uint32_t>(head.size()), size, place});
    return true;
  }

  static void copy_word(std::byte* to, const std::byte* from) noexcept {
    std::uint64_t word = 0;
    std::memcpy(&word, from, sizeof word);
    word = loaded_alone(word);
    std::memcpy(to, &word, sizeof word);
  }

  [[gnu::always_inline]] void publish(bool by_baton, frame_flag flag) noexcept {
    if (by_baton) {
      pair_->head.pass(flag);
      return tally(counter::baton_frames);
    }
    assert(at_.frames - seen_.frames < ring_memory::slot_count);
    next_slot().flag.store(flag.word() | pair_->head.stand_by(), std::memory_order_release);
    at_.frames = flag.number;
    // In a stream, stores would otherwise queue up behind each slot's wait for its line.
    prefetch_to_write(&slot_after(2));
  }

  /// Room for a body in the ring of bytes, or null.
  std::byte* take_ring_room(std::uint32_t size) noexcept {
    const std::uint32_t start = start_of_body(size);
    if (!has_room_until(start + whole_lines(size))) return nullptr;
    at_.data = start + whole_lines(size);
    // The reader's core holds these lines from the last lap. Asking for them all at once hides the
    // time that each takes to come. For long bodies memcpy does better by itself.
    if (size <= threshold::body_write_ahead) prefetch_lines(start, size);
    return body_at(start);
  }
  /// Asks for the lines of a later body, on the guess that more of this size follow.
  void prefetch_for_stream(std::uint32_t size) const noexcept {
    if (size <= threshold::streamed_body) prefetch_lines(at_.data + 2 * whole_lines(size), size);
  }
  void prefetch_lines(std::uint32_t start, std::uint32_t size) const noexcept {
    for (std::uint32_t i = 0; i < size; i += line_size) prefetch_to_write(body_at(start + i));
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
    assert(at_.frames - seen_.frames <= ring_memory::slot_count);
    assert(at_.data - seen_.data <= data_size_);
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
    // The order of these two loads matters. A frame in the baton was published before the ring's
    // frame of the same number, so whoever has seen the ring's is sure to see the baton's too.
    const bool in_ring = ring_has_frame();
    if (pair_->head.has_frame(at_.frames + 1)) return &pair_->head.line();
    return in_ring ? &next_slot() : nullptr;
  }

  /// Takes what next_frame() gave. Calls take(head, body). A release() must follow soon.
  template <class Taker>
  void read(const slot& from, Taker take) noexcept {
    const bool in_ring = !pair_->head.is(from);
    const std::uint64_t word = from.flag.load(std::memory_order_relaxed);
    const auto flag = frame_flag::from(word);
    assert(flag.number == at_.frames + 1);
    const bytes head(from.payload.data(), flag.head_size);
    if (slot::holds(flag.head_size, flag.body_size)) [[likely]] {
      // In a stream this slot is written already. One further on might not be, and fetching it
      // would take its line from the writer.
      if (in_ring) __builtin_prefetch(&slot_after(2));
      take(head, bytes(head.data() + head.size(), flag.body_size));
    } else {
      const std::byte* body =
          flag.place != shuttle::nowhere ? pair_->bodies.at(flag.place) : pass_body(flag.body_size);
      // The first lines of the body, and the next slot, cross to this core while the frame is
      // matched.
      const std::size_t early = std::min<std::size_t>(flag.body_size, threshold::body_read_ahead);
      for (std::size_t i = 0; i < early; i += line_size) __builtin_prefetch(body + i);
      __builtin_prefetch(&slot_after(1));
      take(head, bytes(body, flag.body_size));
      if (flag.place != shuttle::nowhere) {
        pair_->bodies.keep(flag.place, flag.body_size);
      } else {
        release();  // At once, so that the writer of a long message can copy its next chunk.
      }
    }
    if (in_ring) [[likely]] {
      at_.frames = flag.number;
      pair_->head.note_ring_frame(word);
    } else {
      pair_->head.keep();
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
