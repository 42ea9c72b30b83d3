#include <onward/layout.hpp>

#include <numeric>
#include <optional>
#include <string>
#include <utility>

#include <onward/error.hpp>

#include "memory/segments.hpp"

namespace onward {

using detail::interval;
using detail::layout_access;
using detail::segment;
using detail::segment_list;

namespace {

[[noreturn]] void reject_layout(const std::string& cause) {
  throw error(errc::invalid_argument, "layout", error::no_peer, cause);
}

std::ptrdiff_t unless_overflowed(bool overflowed, const std::ptrdiff_t& result) {
  if (overflowed) reject_layout("a size or an offset does not fit in 63 bits");
  return result;
}

std::ptrdiff_t checked_sum(auto a, auto b) {
  std::ptrdiff_t result = 0;
  return unless_overflowed(__builtin_add_overflow(a, b, &result), result);
}

std::ptrdiff_t checked_product(auto a, auto b) {
  std::ptrdiff_t result = 0;
  return unless_overflowed(__builtin_mul_overflow(a, b, &result), result);
}

std::ptrdiff_t width(interval range) {
  std::ptrdiff_t result = 0;
  return unless_overflowed(__builtin_sub_overflow(range.end, range.begin, &result), result);
}

/// What `count` > 0 copies of `one` cover, the first moved by `offset`.
interval sweep(interval one, std::ptrdiff_t offset, std::size_t count, std::ptrdiff_t stride) {
  const std::ptrdiff_t last = checked_sum(offset, checked_product(count - 1, stride));
  return {checked_sum(one.begin, std::min(offset, last)),
          checked_sum(one.end, std::max(offset, last))};
}

void widen(std::optional<interval>& hull, interval more) {
  hull = hull ? interval{std::min(hull->begin, more.begin), std::max(hull->end, more.end)} : more;
}

interval bounds_of(const layout& shape) {
  return {shape.lower_bound(), shape.lower_bound() + shape.extent()};
}

interval touched_by(const segment& part) {
  if (part.unit_size == 0) return {};
  const interval one =
      part.inner ? part.inner->touched : interval{0, checked_sum(part.unit_size, 0)};
  return sweep(one, part.offset, part.count, part.stride);
}

segment enclose(std::vector<segment> parts) {
  auto list = std::make_shared<const segment_list>(std::move(parts));
  const std::size_t size = list->size();
  return {0, 0, 1, size, std::move(list)};
}

/// `count` copies of `part`, nested only if they cannot be said in one segment.
segment repeat(segment part, std::size_t count, std::ptrdiff_t stride) {
  const std::size_t size = checked_product(packed_size(part), count);
  if (size == 0) return {};
  if (count == 1) return part;
  if (is_run(part) && std::cmp_equal(stride, part.unit_size)) {
    part.unit_size = size;
    return part;
  }
  if (part.count > 1) {
    std::ptrdiff_t period = 0;
    if (!__builtin_mul_overflow(part.count, part.stride, &period) && period == stride) {
      part.count *= count;
      return part;
    }
    part = enclose({std::move(part)});
  }
  part.count = count;
  part.stride = stride;
  return part;
}

/// Joins blocks into the fewest segments that a look at the previous one can find.
class concatenation {
 public:
  void add(const layout& element, std::ptrdiff_t offset, std::size_t count) {
    if (count == 0) return;
    widen(bounds_, sweep(bounds_of(element), offset, count, element.extent()));
    segment part = repeat(layout_access::root(element), count, element.extent());
    if (part.unit_size == 0) return;
    size_ = checked_sum(size_, packed_size(part));
    part.offset = checked_sum(part.offset, offset);
    if (part.count > 1 || !part.inner || part.inner->segments.size() > max_spliced) {
      return append(std::move(part));
    }
    for (segment member : part.inner->segments) {
      member.offset = checked_sum(member.offset, part.offset);
      append(std::move(member));
    }
  }

  layout finish() && {
    segment root;
    if (parts_.size() == 1) root = std::move(parts_.front());
    if (parts_.size() > 1) root = enclose(std::move(parts_));
    return layout_access::make(std::move(root), bounds_.value_or(interval{}));
  }

 private:
  /// Lists this short are copied in, so that a structure grown field by field stays shallow.
  static constexpr std::size_t max_spliced = 32;

  void append(segment next) {
    if (parts_.empty() || !absorb(parts_.back(), next)) parts_.push_back(std::move(next));
  }

  static bool absorb(segment& last, const segment& next) {
    const std::ptrdiff_t distance = width({last.offset, next.offset});
    if (is_run(last) && is_run(next) && std::cmp_equal(distance, last.unit_size)) {
      last.unit_size += next.unit_size;
      return true;
    }
    if (next.count != 1 || next.inner != last.inner || next.unit_size != last.unit_size) {
      return false;
    }
    if (last.count == 1) last.stride = distance;
    if (checked_product(last.count, last.stride) != distance) return false;
    ++last.count;
    return true;
  }

  std::vector<segment> parts_;
  std::optional<interval> bounds_;
  std::ptrdiff_t size_ = 0;  // Kept to catch an overflow before absorb() could meet it.
};

/// Holds each run back until the next is known not to continue it.
struct run_merger {
  void runs(detail::address at, detail::address stride, std::size_t count, std::size_t size) {
    if (stride == size) return add(at, count * size);
    for (std::size_t i = 0; i < count; ++i) add(at + i * stride, size);
  }
  void pieces(detail::address at, std::span<const std::ptrdiff_t> offsets, std::size_t size) {
    for (const std::ptrdiff_t offset : offsets) add(at + offset, size);
  }
  static bool units(const segment_list&, detail::address, detail::address, std::size_t) {
    return false;
  }

  void add(detail::address at, std::size_t size) {
    if (held.offset + held.size != at) {
      flush();
      held = {static_cast<std::ptrdiff_t>(at), 0};
    }
    held.size += size;
  }
  void flush() const {
    if (held.size != 0) visit(visitor, held);
  }

  void* visitor;
  void (*visit)(void*, layout::run);
  layout::run held{};
};

/// The pieces take about as much memory as the segments do, at most.
void cut_into_pieces(segment_list& list) {
  constexpr std::size_t fewest_segments = 8;
  constexpr std::size_t most_pieces_for_a_segment = 8;
  if (list.depth != 1 || list.segments.size() < fewest_segments) return;
  std::size_t size = 0;
  for (const segment& part : list.segments) size = std::gcd(size, part.unit_size);
  if (list.size() / size > most_pieces_for_a_segment * list.segments.size()) return;
  list.piece_size = size;
  list.pieces.reserve(list.size() / size);
  for (const segment& part : list.segments) {
    for (std::size_t i = 0; i != part.count; ++i) {
      for (std::size_t within = 0; within != part.unit_size; within += size) {
        list.pieces.push_back(static_cast<std::ptrdiff_t>(part.offset + i * part.stride + within));
      }
    }
  }
}

}  // namespace

segment_list::segment_list(std::vector<segment> parts) : segments(std::move(parts)) {
  ends.reserve(segments.size());
  std::optional<interval> hull;
  std::ptrdiff_t end = 0;
  for (const segment& part : segments) {
    end = checked_sum(end, checked_product(part.count, part.unit_size));
    ends.push_back(end);
    widen(hull, touched_by(part));
    only_runs = only_runs && is_run(part);
    if (part.inner) depth = std::max(depth, part.inner->depth + 1);
  }
  touched = hull.value_or(interval{});
  if (depth > max_depth) {
    reject_layout("it is nested more than " + std::to_string(max_depth) +
                  " levels deep; list the parts side by side instead");
  }
  cut_into_pieces(*this);
}

layout layout_access::make(segment root, interval bounds) {
  const interval touched = touched_by(root);
  layout made;
  made.size_ = checked_product(root.count, root.unit_size);
  made.true_lower_bound_ = touched.begin;
  made.true_extent_ = width(touched);
  made.lower_bound_ = bounds.begin;
  made.extent_ = width(bounds);
  if (!is_run(root)) {
    made.max_contiguous_count_ = 0;
  } else if (made.size_ != 0 && std::cmp_not_equal(made.extent_, made.size_)) {
    made.max_contiguous_count_ = 1;
  }
  made.root_ = std::move(root);
  return made;
}

layout layout::bytes(std::size_t size) {
  return layout_access::make({0, 0, 1, size, nullptr}, {0, checked_sum(size, 0)});
}

layout layout::array(const layout& element, std::size_t count) {
  return strided(element, count, element.extent_);
}

layout layout::strided(const layout& element, std::size_t count, std::ptrdiff_t stride) {
  if (count == 0) return {};
  return layout_access::make(repeat(element.root_, count, stride),
                             sweep(bounds_of(element), 0, count, stride));
}

layout layout::indexed(const layout& element, std::span<const block> blocks) {
  concatenation whole;
  for (const block& next : blocks) whole.add(element, next.offset, next.count);
  return std::move(whole).finish();
}

layout layout::concatenated(std::span<const field> fields) {
  concatenation whole;
  for (const field& next : fields) whole.add(*next.element, next.offset, next.count);
  return std::move(whole).finish();
}

layout layout::resized(std::ptrdiff_t lower_bound, std::ptrdiff_t extent) const {
  return layout_access::make(root_, {lower_bound, checked_sum(lower_bound, extent)});
}

layout::run layout::footprint(std::size_t count) const {
  if (checked_product(count, size_) == 0) return {0, 0};
  const interval all =
      sweep({true_lower_bound_, true_lower_bound_ + true_extent_}, 0, count, extent_);
  return {all.begin, static_cast<std::size_t>(width(all))};
}

void layout::visit_runs(std::size_t offset, std::size_t length, void* visitor,
                        void (*visit)(void*, run)) const {
  run_merger merger{visitor, visit};
  detail::segment_walker(merger).array(*this, 0, offset, length);
  merger.flush();
}

}  // namespace onward
