#include "tcp/inbox.hpp"

#include <algorithm>
#include <cstring>

namespace onward::detail::tcp {
namespace {

constexpr std::size_t kept_partial_capacity = 4096;

template <class T>
T load(bytes from) noexcept {
  T value;
  std::memcpy(&value, from.data(), sizeof value);
  return value;
}

/// How much of the record that starts `input` must be at hand to deliver it, or 0 if its header
/// makes no sense. That is all of it but a segment's body.
std::size_t deliverable_size(bytes input) noexcept {
  if (input.size() < sizeof(record_header)) return sizeof(record_header);
  const auto header = load<record_header>(input);
  switch (header.kind) {
    case record_kind::frame:
      if (header.head_size == 0 || header.head_size % 8 != 0 || header.head_size > max_head_size ||
          header.body_size > max_frame_body) {
        return 0;
      }
      return sizeof header + header.head_size + header.body_size;
    case record_kind::segment:
    case record_kind::last_segment:
      if (header.head_size != sizeof(segment_head) || header.body_size == 0) return 0;
      return sizeof header + header.head_size;
    case record_kind::goodbye:
      return header.head_size == 0 && header.body_size == 0 ? sizeof header : 0;
  }
  return 0;
}

}  // namespace

std::span<std::byte> inbox::destination(frame_sink& sink) noexcept {
  if (segment_left_ == 0) return std::span(partial_).subspan(filled_);

  // Asked afresh each time: the receive may have failed, and its buffer gone, since the last read.
  const std::span<std::byte> whole = sink.bulk_destination(peer_, position_.transfer);
  if (position_.offset + segment_left_ > whole.size()) return {};
  return whole.subspan(position_.offset, segment_left_);
}

bool inbox::consume(frame_sink& sink, std::size_t placed, bytes rest) noexcept {
  for (;;) {
    if (placed != 0 && segment_left_ != 0) {
      extend_segment(sink, placed);
    } else if (placed != 0 && !extend_partial(sink, placed)) {
      return false;
    }
    while (!rest.empty() && segment_left_ == 0 && partial_.empty()) {
      if (!begin_record(sink, rest)) return false;
    }
    if (rest.empty()) return true;

    const std::span<std::byte> room = destination(sink);
    if (room.empty()) return false;
    placed = std::min(room.size(), rest.size());
    std::memcpy(room.data(), rest.data(), placed);
    rest = rest.subspan(placed);
  }
}

bool inbox::begin_record(frame_sink& sink, bytes& input) noexcept {
  const std::size_t size = deliverable_size(input);
  if (size == 0 || said_goodbye_) return false;
  if (size > input.size()) {
    partial_.resize(size);
    return true;
  }
  const bytes record = input.first(size);
  input = input.subspan(size);
  return deliver(sink, record);
}

bool inbox::extend_partial(frame_sink& sink, std::size_t count) noexcept {
  filled_ += count;
  if (filled_ < partial_.size()) return true;

  const std::size_t size = deliverable_size(partial_);
  if (size > filled_) {
    partial_.resize(size);
    return true;
  }
  const bool sound = size != 0 && deliver(sink, partial_);
  filled_ = 0;
  partial_.clear();
  if (partial_.capacity() > kept_partial_capacity) partial_.shrink_to_fit();
  return sound;
}

void inbox::extend_segment(frame_sink& sink, std::size_t count) noexcept {
  position_.offset += count;
  segment_left_ -= count;
  if (segment_left_ == 0 && last_segment_) sink.on_bulk_received(peer_, position_.transfer);
}

bool inbox::deliver(frame_sink& sink, bytes record) noexcept {
  const auto header = load<record_header>(record);
  const bytes content = record.subspan(sizeof header);
  if (header.kind == record_kind::frame) {
    sink.on_frame(peer_, content.first(header.head_size), content.subspan(header.head_size));
    return true;
  }
  if (header.kind == record_kind::goodbye) {
    said_goodbye_ = true;
    return true;
  }

  // A gap would complete a receive with bytes that nobody sent.
  const auto head = load<segment_head>(content);
  const bool in_order =
      last_segment_ ? head.offset == 0
                    : head.transfer == position_.transfer && head.offset == position_.offset;
  position_ = head;
  segment_left_ = header.body_size;
  last_segment_ = header.kind == record_kind::last_segment;
  return in_order && (!last_segment_ || head.offset + header.body_size ==
                                            sink.bulk_destination(peer_, head.transfer).size());
}

}  // namespace onward::detail::tcp
