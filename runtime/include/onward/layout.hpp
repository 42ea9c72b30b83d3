#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <onward/buffer.hpp>
#include <onward/detail/config.hpp>

namespace onward {

namespace detail {

struct segment_list;

/// `count` copies of one unit, `stride` bytes apart. The unit is `inner`, or if that is null a
/// run of bytes. This much needs no allocation, and it covers arrays and matrix blocks.
struct segment {
  std::ptrdiff_t offset = 0;
  std::ptrdiff_t stride = 0;
  std::size_t count = 1;
  std::size_t unit_size = 0;
  std::shared_ptr<const segment_list> inner;
};

struct layout_access;

/// base + offset, also when the base is null and the offset is an absolute address.
inline void* displace(const void* base, std::ptrdiff_t offset) noexcept {
  return reinterpret_cast<void*>(reinterpret_cast<std::uintptr_t>(base) +
                                 static_cast<std::uintptr_t>(offset));
}

}  // namespace detail

/// Where the bytes of one element lie, relative to a base address, and in which order they are
/// packed. Element i of an array has its base i * extent() bytes after that of element 0.
///
/// A layout never changes, so threads may share it, and copies are cheap. The functions that build
/// one throw error (invalid_argument) if a size or an offset would not fit in 63 bits.
class ONWARD_API layout {
 public:
  /// `count` consecutive elements, the first with its base at `offset`.
  struct block {
    std::ptrdiff_t offset;
    std::size_t count;
  };
  /// A block with an element of its own.
  struct field {
    std::ptrdiff_t offset;
    std::size_t count;
    const layout* element;
  };

  /// No bytes.
  layout() = default;

  /// `size` contiguous bytes.
  static layout bytes(std::size_t size);
  /// `count` consecutive elements.
  static layout array(const layout& element, std::size_t count);
  /// `count` elements with their bases `stride` bytes apart.
  static layout strided(const layout& element, std::size_t count, std::ptrdiff_t stride);
  static layout indexed(const layout& element, std::span<const block> blocks);
  static layout concatenated(std::span<const field> fields);
  /// The same bytes with other bounds, and so another distance between consecutive elements.
  [[nodiscard]] layout resized(std::ptrdiff_t lower_bound, std::ptrdiff_t extent) const;

  /// The packed size of one element.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  /// The bounds: those given to resized(), or else the smallest that hold the parts' bounds.
  [[nodiscard]] std::ptrdiff_t lower_bound() const noexcept { return lower_bound_; }
  [[nodiscard]] std::ptrdiff_t extent() const noexcept { return extent_; }
  /// The bounds of the bytes that one element really touches.
  [[nodiscard]] std::ptrdiff_t true_lower_bound() const noexcept { return true_lower_bound_; }
  [[nodiscard]] std::ptrdiff_t true_extent() const noexcept { return true_extent_; }

  /// Whether `count` elements are one run of bytes, which then starts at true_lower_bound().
  [[nodiscard]] bool contiguous(std::size_t count = 1) const noexcept {
    return count <= max_contiguous_count_;
  }

  /// `count` elements at `base`. The buffer has no shape if they are contiguous; otherwise it
  /// points to this layout, which must outlive its use.
  [[nodiscard]] mutable_buffer view(void* base, std::size_t count) const noexcept {
    if (contiguous(count)) return {detail::displace(base, true_lower_bound_), count * size_};
    return {base, count * size_, this};
  }
  [[nodiscard]] const_buffer view(const void* base, std::size_t count) const noexcept {
    return view(const_cast<void*>(base), count);
  }

  /// A range of bytes relative to a base.
  struct run {
    std::ptrdiff_t offset;
    std::size_t size;
  };

  /// The smallest range that holds every byte of `count` elements. Throws as the builders do.
  [[nodiscard]] run footprint(std::size_t count) const;

  /// Calls visit(run) for each longest run that holds bytes [offset, offset + length) of the
  /// packed form of an array of elements, in packed order. Finding the first takes logarithmic
  /// time.
  template <class Visitor>
  void for_each_run(std::size_t offset, std::size_t length, Visitor visit) const {
    visit_runs(offset, length, &visit,
               [](void* visitor, run next) { (*static_cast<Visitor*>(visitor))(next); });
  }

  /// Appends a description that another rank of the job can give to deserialize().
  void serialize(std::vector<std::byte>& out) const;
  /// Takes exactly one description, and throws error (invalid_argument) if it is damaged. The
  /// true bounds are computed afresh, so footprint() can be trusted whatever the source.
  static layout deserialize(std::span<const std::byte> description);

 private:
  friend struct detail::layout_access;

  void visit_runs(std::size_t offset, std::size_t length, void* visitor,
                  void (*visit)(void*, run)) const;

  std::size_t size_ = 0;
  std::size_t max_contiguous_count_ = SIZE_MAX;
  std::ptrdiff_t true_lower_bound_ = 0;
  std::ptrdiff_t true_extent_ = 0;
  std::ptrdiff_t lower_bound_ = 0;
  std::ptrdiff_t extent_ = 0;
  detail::segment root_;
};

}  // namespace onward
