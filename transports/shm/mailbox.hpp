#pragma once

#include <array>
#include <bit>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>

#include "observe/thresholds.hpp"
#include "shm/block_allocator.hpp"
#include "shm/slot.hpp"
#include "support/ordering.hpp"
#include "transport/transport.hpp"

namespace onward::detail::shm {

/// The frames to one rank from all the ranks that have no ring to it. docs/shared-memory.md has a
/// diagram.
///
/// A writer takes room for a letter, fills it, and pushes it on a stack. The reader takes the whole
/// stack at once, and reads it from the oldest letter on.
///
/// - A letter is its writer's until the one atomic update that pushes it, and then the reader's. So
///   a writer that stops or dies holds up nobody, and keeps at most the room of one letter.
/// - The room is the reader's. A rank that does not read holds up only the frames to itself.
/// - A writer that finds no room sets its bit in `waiting` and then looks again. The reader frees
///   room and then looks at those bits. With a fence between, one of them sees the other.
class mailbox {
 public:
  static constexpr std::size_t unit_size = 256;
  static constexpr std::size_t most_units = threshold::mailbox / unit_size;

  static constexpr std::size_t footprint(int ranks, std::size_t units = most_units) noexcept {
    return letters_offset(ranks) + units * unit_size;
  }

  mailbox() = default;
  /// `memory` begins as zeros.
  mailbox(std::byte* memory, int ranks, std::size_t units = most_units) noexcept
      : front_(reinterpret_cast<front*>(memory)),
        waiting_(reinterpret_cast<word*>(front_ + 1), block_allocator::words_for(ranks)),
        letters_(memory + letters_offset(ranks)),
        room_(front_->taken.data(), units) {
    assert(units <= most_units);
  }

  // For writers.

  /// Publishes a frame, or returns false if there is no room. The reader then wakes this writer.
  bool try_post(int writer, bytes head, const frame_body& body) noexcept {
    letter label{0, static_cast<std::uint32_t>(writer), static_cast<std::uint32_t>(head.size()),
                 static_cast<std::uint32_t>(body.size)};
    std::optional<std::size_t> unit = room_.take(label.units());
    if (!unit && ask_for_room(label.writer)) unit = room_.take(label.units());
    if (!unit) return false;
    const auto number = static_cast<std::uint32_t>(*unit + 1);
    std::byte* const start = start_of(number);
    body.copy_to(start + label.body_offset());
    if (!head.empty()) std::memcpy(start + sizeof label, head.data(), head.size());
    do {
      std::memcpy(start, &label, sizeof label);
    } while (!front_->newest.compare_exchange_weak(label.older, number, std::memory_order_release));
    return true;
  }

  /// Takes one of the reader's few places for a ring, if any is left.
  bool reserve_ring() noexcept {
    std::uint32_t rings = front_->rings.load(std::memory_order_relaxed);
    do {
      if (rings == threshold::rings_to_a_rank) return false;
    } while (!front_->rings.compare_exchange_weak(rings, rings + 1, std::memory_order_relaxed));
    return true;
  }
  void cancel_ring() noexcept { front_->rings.fetch_sub(1, std::memory_order_relaxed); }

  // For the reader.

  [[nodiscard]] bool has_letters() const noexcept {
    return front_->newest.load(std::memory_order_relaxed) != 0;
  }
  /// Calls take(writer, head, body) for each letter, and wake(writer) for each that lacked room.
  template <class Taker, class Waker>
  void collect(Taker take, Waker wake) noexcept {
    static_assert(most_units <= UINT16_MAX);
    std::array<std::uint16_t, most_units> numbers;
    std::size_t count = 0;
    for (std::uint32_t next = front_->newest.exchange(0, std::memory_order_acquire); next != 0;
         next = label_of(next).older) {
      assert(count != numbers.size());
      numbers[count++] = static_cast<std::uint16_t>(next);
    }
    while (count != 0) {
      const std::uint32_t number = numbers[--count];
      const letter label = label_of(number);
      const std::byte* const start = start_of(number);
      take(static_cast<int>(label.writer), bytes(start + sizeof label, label.head_size),
           bytes(start + label.body_offset(), label.body_size));
      room_.give_back(number - 1, label.units());
    }
    ordering::full_fence();
    for (std::size_t i = 0; i != waiting_.size(); ++i) {
      if (waiting_[i].load(std::memory_order_relaxed) == 0) continue;
      std::uint64_t bits = waiting_[i].exchange(0, std::memory_order_relaxed);
      for (; bits != 0; bits &= bits - 1) wake(static_cast<int>(i * 64) + std::countr_zero(bits));
    }
  }

 private:
  using word = block_allocator::word;

  struct front {
    /// The top of the stack. A letter's number is that of its first unit, counting from 1.
    alignas(2 * line_size) ordering::atomic<std::uint32_t> newest;
    alignas(2 * line_size) ordering::atomic<std::uint32_t> rings;
    alignas(2 * line_size) std::array<word, block_allocator::words_for(most_units)> taken;
  };

  /// The start of a letter. Its head follows, and then its body.
  struct letter {
    std::uint32_t older;
    std::uint32_t writer;
    std::uint32_t head_size;
    std::uint32_t body_size;

    /// A body that does not end in the first line starts on a line of its own.
    [[nodiscard]] std::size_t body_offset() const noexcept {
      const std::size_t end = sizeof(letter) + head_size;
      return end + body_size <= line_size ? end : (end + line_size - 1) / line_size * line_size;
    }
    [[nodiscard]] std::size_t units() const noexcept {
      return (body_offset() + body_size + unit_size - 1) / unit_size;
    }
  };

  static constexpr std::size_t letters_offset(int ranks) noexcept {
    constexpr std::size_t step = 2 * unit_size;
    const std::size_t end = sizeof(front) + block_allocator::words_for(ranks) * sizeof(word);
    return (end + step - 1) / step * step;
  }
  [[nodiscard]] std::byte* start_of(std::uint32_t number) const noexcept {
    return letters_ + (number - 1) * unit_size;
  }
  [[nodiscard]] letter label_of(std::uint32_t number) const noexcept {
    letter label{};
    std::memcpy(&label, start_of(number), sizeof label);
    return label;
  }

  /// Returns false if the writer's last request still stands.
  bool ask_for_room(std::uint32_t writer) noexcept {
    word& bits = waiting_[writer / 64];
    const std::uint64_t own = std::uint64_t{1} << writer % 64;
    if ((bits.load(std::memory_order_relaxed) & own) != 0) return false;
    bits.fetch_or(own, std::memory_order_relaxed);
    ordering::full_fence();
    return true;
  }

  front* front_ = nullptr;
  std::span<word> waiting_;  // A bit for each rank of the host.
  std::byte* letters_ = nullptr;
  block_allocator room_;
};

}  // namespace onward::detail::shm
