#pragma once

// The inside of a layout: a graph of segments, in which equal parts are shared.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include <onward/layout.hpp>

namespace onward::detail {

/// The bytes from `begin` up to `end`.
struct interval {
  std::ptrdiff_t begin = 0;
  std::ptrdiff_t end = 0;
};

/// Segments in packed order. Neither the list nor any of its segments is empty.
struct segment_list {
  /// Walks are recursive, so this bounds their stack.
  static constexpr std::size_t max_depth = 1024;

  /// Throws error (invalid_argument) on overflow, or if nested too deeply.
  explicit segment_list(std::vector<segment> parts);

  std::vector<segment> segments;
  std::vector<std::size_t> ends;  ///< Where each segment ends in the packed form.
  interval touched;
  std::size_t depth = 1;
  bool only_runs = true;  ///< Each segment is a single run of bytes.
  /// A long list of short runs is also kept as the offsets of equal pieces, in packed order. Those
  /// are copied in one loop, as a program would by hand.
  std::vector<std::ptrdiff_t> pieces;
  std::size_t piece_size = 0;

  [[nodiscard]] std::size_t size() const noexcept { return ends.back(); }
};

inline bool is_run(const segment& part) noexcept { return part.count == 1 && !part.inner; }
inline std::size_t packed_size(const segment& part) noexcept { return part.count * part.unit_size; }

/// Addresses wrap instead of overflowing: only the final sum of a walk's offsets means anything.
using address = std::uintptr_t;

struct layout_access {
  static const segment& root(const layout& shape) noexcept { return shape.root_; }
  /// Derives the size and the true bounds from `root`.
  static layout make(segment root, interval bounds);
};

/// Visits part of the packed form of an array, in order. The sink receives
///   runs(at, stride, count, size)   `count` runs of `size` bytes, or
///   pieces(at, offsets, size)       a run of `size` bytes at each offset, and is offered
///   units(list, at, stride, count)  whole copies of a list, which it may decline with false.
template <class Sink>
class segment_walker {
 public:
  explicit segment_walker(Sink& sink) noexcept : sink_(sink) {}

  void array(const layout& shape, address base, std::size_t offset, std::size_t length) {
    if (length == 0) return;
    const segment& root = layout_access::root(shape);
    // If the root carries on from one element into the next, the array is one long segment.
    if (root.count == 1) return repeated(root, base, shape.extent(), offset, length);
    if (root.count * root.stride == static_cast<address>(shape.extent())) {
      return repeated(root, base, root.stride, offset, length);
    }
    base += offset / shape.size() * shape.extent();
    for (offset %= shape.size(); length != 0; offset = 0, base += shape.extent()) {
      const std::size_t step = std::min(length, shape.size() - offset);
      repeated(root, base, root.stride, offset, step);
      length -= step;
    }
  }

 private:
  /// The unit of `part`, repeated at `stride` as often as `length` demands.
  void repeated(const segment& part, address base, address stride, std::size_t offset,
                std::size_t length) {
    const std::size_t size = part.unit_size;
    address at = base + part.offset;
    if (offset >= size) {
      at += offset / size * stride;
      offset %= size;
    }
    if (offset != 0 || length <= size) {
      const std::size_t head = std::min(length, size - offset);
      unit(part, at, offset, head);
      length -= head;
      if (length == 0) return;
      at += stride;
    }
    const std::size_t whole = length / size;
    if (!part.inner) {
      sink_.runs(at, stride, whole, size);
    } else if (!sink_.units(*part.inner, at, stride, whole)) {
      for (std::size_t i = 0; i < whole; ++i) unit(part, at + i * stride, 0, size);
    }
    if (length % size != 0) unit(part, at + whole * stride, 0, length % size);
  }

  void unit(const segment& part, address at, std::size_t offset, std::size_t length) {
    if (!part.inner) return sink_.runs(at + offset, 0, 1, length);
    const segment_list& list = *part.inner;
    if (!list.pieces.empty()) return pieces(list, at, offset, length);
    std::size_t index = 0;
    if (offset >= list.ends.front()) {
      index = std::upper_bound(list.ends.begin(), list.ends.end(), offset) - list.ends.begin();
      offset -= list.ends[index - 1];
    }
    for (; length != 0; ++index, offset = 0) {
      const segment& next = list.segments[index];
      const std::size_t step = std::min(length, packed_size(next) - offset);
      if (is_run(next)) {
        sink_.runs(at + next.offset + offset, 0, 1, step);
      } else {
        repeated(next, at, next.stride, offset, step);
      }
      length -= step;
    }
  }

  void pieces(const segment_list& list, address at, std::size_t offset, std::size_t length) {
    const std::size_t size = list.piece_size;
    std::span<const std::ptrdiff_t> left = std::span(list.pieces).subspan(offset / size);
    if (const std::size_t within = offset % size; within != 0) {
      const std::size_t head = std::min(length, size - within);
      sink_.runs(at + left.front() + within, 0, 1, head);
      left = left.subspan(1);
      length -= head;
    }
    sink_.pieces(at, left.first(length / size), size);
    if (length % size != 0) sink_.runs(at + left[length / size], 0, 1, length % size);
  }

  Sink& sink_;
};

}  // namespace onward::detail
