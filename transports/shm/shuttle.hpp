#pragma once

#include <algorithm>
#include <bit>
#include <cassert>
#include <cstddef>
#include <cstdint>

namespace onward::detail::shm {

/// Memory for bodies that goes back and forth between two processes with their frames.
///
/// Reading a body moves its cache lines to the reader's core. A ring's writer must fetch them back
/// for its next lap; here the reader keeps them, and writes its answer into them. Where traffic
/// goes one way the writer soon holds none, and uses the ring.
///
/// - Each of the 64 parts is held by one side, or is on its way in exactly one frame.
/// - Each side notes privately which parts it holds. A part changes sides only with a frame, whose
///   flag orders the two sides' accesses, so the shuttle needs no atomic of its own.
class shuttle {
 public:
  /// Names the first part of a body, counting from 1.
  using place = std::uint8_t;
  static constexpr place nowhere = 0;

  shuttle() = default;
  /// `size` is a power of two. One side starts with the lower half, and the other with the upper.
  shuttle(std::byte* memory, std::uint32_t size, bool lower) noexcept
      : memory_(memory),
        part_shift_(std::countr_zero(size / parts)),
        held_(lower ? lower_half : ~lower_half) {}

  /// Gives up room for a body of less than the whole size, if this side holds so much in one run.
  /// Always taking the lowest run keeps the same few lines in use.
  place give(std::uint32_t size) noexcept {
    if (held_ == 0) return nowhere;
    const unsigned count = parts_for(size);
    assert(count < parts);
    // A bit of `starts` is set if `known` parts in a row are held from there on.
    std::uint64_t starts = held_;
    for (unsigned known = 1; known < count;) {
      const unsigned step = std::min(known, count - known);
      starts &= starts >> step;
      known += step;
    }
    if (starts == 0) return nowhere;
    const auto first = static_cast<place>(std::countr_zero(starts) + 1);
    held_ &= ~run(first, count);
    return first;
  }
  /// Keeps the room of a body that has been read.
  void keep(place first, std::uint32_t size) noexcept {
    assert((held_ & run(first, parts_for(size))) == 0);
    held_ |= run(first, parts_for(size));
  }

  [[nodiscard]] std::byte* at(place first) const noexcept {
    return memory_ + (std::size_t{first - 1U} << part_shift_);
  }

 private:
  static constexpr std::uint32_t parts = 64;
  static constexpr std::uint64_t lower_half = UINT32_MAX;

  [[nodiscard]] unsigned parts_for(std::uint32_t size) const noexcept {
    return ((size - 1) >> part_shift_) + 1;
  }
  static std::uint64_t run(place first, unsigned count) noexcept {
    return ((std::uint64_t{1} << count) - 1) << (first - 1U);
  }

  std::byte* memory_ = nullptr;
  int part_shift_ = 0;
  std::uint64_t held_ = 0;
};

}  // namespace onward::detail::shm
