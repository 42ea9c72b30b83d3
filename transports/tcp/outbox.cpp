#include "tcp/outbox.hpp"

#include <algorithm>
#include <cstring>

namespace onward::detail::tcp {
namespace {

/// Up to this size, copying a body costs less than giving the kernel two more vectors.
constexpr std::size_t copy_threshold = 2048;
constexpr std::size_t max_copies = std::size_t{64} << 10U;
constexpr std::size_t kept_copies_capacity = std::size_t{16} << 10U;

}  // namespace

// A frame takes two pieces at most. So does the segment or goodbye that may follow it.
bool outbox::has_room() const noexcept {
  return pieces_.size() + 4 <= max_pieces && copies_.size() - copies_written_ < max_copies;
}

void outbox::add_frame(bytes head, const frame_body& body) {
  if (body.size <= copy_threshold || body.contiguous() == nullptr) {
    body.copy_to(add_record(record_kind::frame, head, body.size, body.size));
  } else {
    add_record(record_kind::frame, head, body.size, 0);
    add_reference({body.contiguous(), body.size});
  }
  frame_ends_.push_back(added_);
}

void outbox::add_bulk(std::uint64_t local, std::uint64_t remote, bytes source) {
  bulks_.push_back({local, {remote, 0}, source});
  refill();
}

void outbox::add_goodbye() {
  owes_goodbye_ = true;
  refill();
}

std::size_t outbox::gather(std::span<iovec, max_pieces> vectors) const noexcept {
  const std::byte* copied = copies_.data() + copies_written_;
  std::size_t count = 0;
  for (const piece& one : pieces_) {
    vectors[count++] = {const_cast<std::byte*>(one.data != nullptr ? one.data : copied), one.size};
    if (one.data == nullptr) copied += one.size;
  }
  return count;
}

void outbox::advance(std::size_t count) {
  written_ += count;
  while (count != 0) {
    piece& first = pieces_.front();
    const std::size_t taken = std::min(count, first.size);
    if (first.data != nullptr) {
      first.data += taken;
    } else {
      copies_written_ += taken;
    }
    first.size -= taken;
    count -= taken;
    if (first.size == 0) pieces_.pop_front();
  }

  if (copies_written_ == copies_.size() || copies_written_ >= max_copies) {
    copies_.erase(copies_.begin(), copies_.begin() + static_cast<std::ptrdiff_t>(copies_written_));
    copies_written_ = 0;
    if (copies_.empty() && copies_.capacity() > kept_copies_capacity) copies_.shrink_to_fit();
  }
  refill();
}

std::size_t outbox::take_committed() noexcept {
  std::size_t count = 0;
  for (; !frame_ends_.empty() && frame_ends_.front() <= written_; ++count) frame_ends_.pop_front();
  return count;
}

std::optional<std::uint64_t> outbox::take_finished_bulk() noexcept {
  if (bulks_done_ == 0) return std::nullopt;
  const std::uint64_t local = bulks_.front().local;
  bulks_.pop_front();
  --bulks_done_;
  return local;
}

std::byte* outbox::add_copy(std::size_t size) {
  if (pieces_.empty() || pieces_.back().data != nullptr) pieces_.push_back({nullptr, 0});
  pieces_.back().size += size;
  added_ += size;
  copies_.resize(copies_.size() + size);
  return copies_.data() + copies_.size() - size;
}

// Returns where the `copied` bytes of the body go.
std::byte* outbox::add_record(record_kind kind, bytes head, std::size_t body_size,
                              std::size_t copied) {
  const record_header header{kind, static_cast<std::uint16_t>(head.size()),
                             static_cast<std::uint32_t>(body_size)};
  std::byte* to = add_copy(sizeof header + head.size() + copied);
  std::memcpy(to, &header, sizeof header);
  return std::ranges::copy(head, to + sizeof header).out;
}

void outbox::add_reference(bytes data) {
  pieces_.push_back({data.data(), data.size()});
  added_ += data.size();
}

// One segment at a time is in the stream, so a frame never waits behind more.
void outbox::refill() {
  if (written_ < segment_end_) return;
  if (bulks_done_ < bulks_.size() && bulks_[bulks_done_].unsent.empty()) ++bulks_done_;

  if (bulks_done_ < bulks_.size()) {
    bulk& current = bulks_[bulks_done_];
    const bytes segment = current.unsent.first(std::min(current.unsent.size(), max_segment));
    current.unsent = current.unsent.subspan(segment.size());
    add_record(current.unsent.empty() ? record_kind::last_segment : record_kind::segment,
               std::as_bytes(std::span(&current.next, 1)), segment.size(), 0);
    add_reference(segment);
    current.next.offset += segment.size();
    segment_end_ = added_;
  } else if (owes_goodbye_) {
    owes_goodbye_ = false;
    add_record(record_kind::goodbye, {}, 0, 0);
  }
}

}  // namespace onward::detail::tcp
