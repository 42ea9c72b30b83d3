// A layout as a string of 64-bit words:
//
//   description = lower_bound extent list* 0 segment
//   list        = length segment{length}
//   segment     = offset stride count unit
//
// A unit of n >= 0 is a run of n bytes, and one of -n is the n-th list. A list is written once,
// before its first use, so sharing survives and a cycle cannot be expressed.

#include <cstring>
#include <unordered_map>

#include <onward/error.hpp>
#include <onward/layout.hpp>

#include "memory/segments.hpp"

namespace onward {

namespace {

class description_writer {
 public:
  explicit description_writer(std::vector<std::byte>& out) : out_(out) {}

  void word(std::int64_t value) {
    out_.resize(out_.size() + sizeof value);
    std::memcpy(&out_[out_.size() - sizeof value], &value, sizeof value);
  }

  void lists_under(const detail::segment& part) {
    if (!part.inner || numbers_.contains(part.inner.get())) return;
    for (const detail::segment& member : part.inner->segments) lists_under(member);
    word(std::ssize(part.inner->segments));
    for (const detail::segment& member : part.inner->segments) segment(member);
    numbers_.emplace(part.inner.get(), std::ssize(numbers_) + 1);
  }

  void segment(const detail::segment& part) {
    word(part.offset);
    word(part.stride);
    word(static_cast<std::int64_t>(part.count));
    word(part.inner ? -numbers_.at(part.inner.get()) : static_cast<std::int64_t>(part.unit_size));
  }

 private:
  std::vector<std::byte>& out_;
  std::unordered_map<const detail::segment_list*, std::int64_t> numbers_;
};

class description_reader {
 public:
  explicit description_reader(std::span<const std::byte> in) : in_(in) {}

  layout read() {
    detail::interval bounds;
    bounds.begin = word();
    expect(!__builtin_add_overflow(bounds.begin, word(), &bounds.end));
    while (const std::int64_t length = word()) list(length);
    detail::segment root = segment();
    expect(in_.empty());
    return detail::layout_access::make(std::move(root), bounds);
  }

 private:
  static void expect(bool sound) {
    if (sound) return;
    throw error(errc::invalid_argument, "layout", error::no_peer, "the description is damaged");
  }

  std::int64_t word() {
    std::int64_t value = 0;
    expect(in_.size() >= sizeof value);
    std::memcpy(&value, in_.data(), sizeof value);
    in_ = in_.subspan(sizeof value);
    return value;
  }

  void list(std::int64_t length) {
    expect(length > 0);
    std::vector<detail::segment> parts;
    for (; length > 0; --length) {
      parts.push_back(segment());
      expect(parts.back().unit_size != 0);
    }
    lists_.push_back(std::make_shared<const detail::segment_list>(std::move(parts)));
  }

  detail::segment segment() {
    detail::segment part;
    part.offset = word();
    part.stride = word();
    const std::int64_t count = word();
    const std::int64_t unit = word();
    expect(count > 0 && unit >= -std::ssize(lists_));
    part.count = count;
    if (unit < 0) part.inner = lists_[-unit - 1];
    part.unit_size = part.inner ? part.inner->size() : unit;
    return part;
  }

  std::span<const std::byte> in_;
  std::vector<std::shared_ptr<const detail::segment_list>> lists_;
};

}  // namespace

void layout::serialize(std::vector<std::byte>& out) const {
  description_writer writer(out);
  writer.word(lower_bound_);
  writer.word(extent_);
  writer.lists_under(root_);
  writer.word(0);
  writer.segment(root_);
}

layout layout::deserialize(std::span<const std::byte> description) {
  return description_reader(description).read();
}

}  // namespace onward
