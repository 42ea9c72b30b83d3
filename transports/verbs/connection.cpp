// Messages on an open connection, and the credits that they spend.

#include "connection.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "support/processor.hpp"

namespace onward::detail::verbs {
namespace {

work_id::purpose purpose_of(message_kind kind) noexcept {
  if (kind == message_kind::notice) return work_id::purpose::notice;
  return kind == message_kind::goodbye ? work_id::purpose::goodbye : work_id::purpose::message;
}

}  // namespace

// Sending. The first frame after a poll cannot be told from a lone one, so it leaves at once. The
// second goes through try_send, which is told its urgency. If that is a burst, it and the rest
// share doorbells.

bool connection::try_send_short(std::uint64_t first, std::uint64_t second, std::uint64_t third,
                                const void* body, std::size_t size) noexcept {
  if (burst_poll_ == context_.polls || queued_ != 0 || phase_ != phase::open || credits_ == 0 ||
      !sends_.has_room() || (first & folded_bytes) != 0) {
    return false;
  }
  if (steady_poll_ != context_.polls) burst_poll_ = context_.polls;
  const std::array words{fold_header(first), second, third};
  std::byte* staging = context_.chain.lone.staging.data();
  std::memcpy(staging, words.data(), sizeof words);
  copy_small(staging + sizeof words, body, size);
  used_ = sent_lately_ = true;
  return sends_.post_lone(sizeof words + size);
}

send_result connection::try_send(bytes head, const frame_body& body, urgency when) noexcept {
  if (!add_message(message_kind::frame, head, body)) {
    return phase_ >= phase::broken ? send_result::failed : send_result::full;
  }
  used_ = sent_lately_ = true;
  const bool later = when == urgency::burst && burst_poll_ == context_.polls;
  burst_poll_ = when == urgency::burst ? context_.polls : 0;
  steady_poll_ = when == urgency::burst ? 0 : context_.polls;
  if (!later) sends_.ring();
  if (phase_ != phase::open) return send_result::failed;
  if (!later && queued_ == 0) return send_result::committed;
  ++queued_;
  unsettle();
  return send_result::queued;
}

bool connection::can_add(message_kind kind, std::size_t length) const noexcept {
  return phase_ == phase::open && sends_.has_room() &&
         (kind == message_kind::credits || credits_ != 0) &&
         (sends_.fits_inline(length) || device_.pool().has_send_buffer());
}

bool connection::add_message(message_kind kind, bytes head, const frame_body& body) noexcept {
  std::uint64_t first = folded_bytes;
  if (head.size() == folded_head_size) std::memcpy(&first, head.data(), sizeof first);
  const bool folds = (first & folded_bytes) == 0;
  const std::size_t before_head = folds ? 0 : sizeof(message_header);
  const std::size_t length = before_head + head.size() + body.size;
  if (!can_add(kind, length)) return false;

  const bool is_inline = sends_.fits_inline(length);
  buffer_pool& pool = device_.pool();
  work_request& request = sends_.next();
  const std::uint16_t buffer = is_inline ? work_id::no_buffer : pool.take_send_buffer();
  std::byte* data = is_inline ? request.staging.data() : pool.send_buffer(buffer);
  body.copy_to(std::ranges::copy(head, data + before_head).out);
  first =
      folds ? fold_header(first) : std::bit_cast<std::uint64_t>(spend_credit(kind, head.size()));
  std::memcpy(data, &first, sizeof first);
  request.segment = {reinterpret_cast<std::uintptr_t>(data), static_cast<std::uint32_t>(length),
                     pool.send_key()};
  const work_id::purpose purpose = purpose_of(kind);
  const bool signalled = !is_inline || purpose != work_id::purpose::message;
  sends_.add(IBV_WR_SEND, (is_inline ? IBV_SEND_INLINE : 0) | (signalled ? IBV_SEND_SIGNALED : 0),
             purpose, buffer);
  return true;
}

bool connection::add_number(message_kind kind, std::uint64_t number) noexcept {
  return add_message(kind, std::as_bytes(std::span(&number, 1)));
}

void connection::on_send_completion(work_id id, ibv_wc_status status) noexcept {
  using enum work_id::purpose;
  sends_.on_completion(id);
  if (status != IBV_WC_SUCCESS) [[unlikely]] {
    std::string cause =
        fmt::format("a send ended with \"{}\"", device_.api().wc_status_str(status));
    if (status == IBV_WC_RETRY_EXC_ERR) {
      cause += opened_ ? ": the rank has died, or the path to it drops packets"
                       : fmt::format(": the path drops full packets; {}", mtu_cure);
    }
    fail(std::move(cause));
  }
  if (id.kind == fetch && phase_ == phase::open) accesses_.on_fetched(id.buffer);
  if (id.buffer != work_id::no_buffer) device_.pool().return_send_buffer(id.buffer);
  if (phase_ > phase::open) return;
  pulse_ = id.kind != heartbeat;
  if (id.kind == write) --writes_under_way_;
  if (id.kind == put) accesses_.on_piece_over();
  if (id.kind == notice) on_notice_sent();
  if (id.kind == goodbye) farewell_ = errand::over;
  if (id.kind == greeting) {
    greeting_ = errand::over;
    open_if_proven();
  }
}

/// Returns whether that was all.
bool connection::add_owed() noexcept {
  // Credits go first, since what follows may itself be waiting for credit.
  if (credits_owed_ >= granted_.threshold() && !peer_left_ && !add_message(message_kind::credits)) {
    return false;
  }
  if (widening_ != 0) {
    if (!add_number(message_kind::widen, widening_)) return false;
    granted_.credits += std::exchange(widening_, 0);
  }
  for (; bulk_posted_ < bulk_.size(); ++bulk_posted_) {
    if (!add_bulk(bulk_[bulk_posted_])) return false;
  }
  if (farewell_ == errand::due) {
    if (!add_message(message_kind::goodbye)) return false;
    farewell_ = errand::posted;
  }
  return true;
}

void connection::settle() noexcept {
  if (phase_ > phase::open) return;
  bool settled = greeting_ != errand::due || add_greeting();
  if (phase_ == phase::open) settled = add_owed();
  // These spend no credit, and must not wait behind what does: the peer may be stopped.
  if (phase_ == phase::open) settled &= accesses_.add_to(sends_);
  sends_.ring();
  if (!settled || queued_ != 0 || !reads_.empty() || phase_ == phase::broken) {
    unsettle();
  } else if (linked()) {
    unlink();
  }
}

bool connection::report() noexcept {
  if (phase_ == phase::broken) {
    report_failure();
    return true;
  }
  sends_.ring();
  const std::size_t committed = phase_ == phase::open ? std::exchange(queued_, 0) : 0;
  settle();
  if (committed != 0) context_.sink->on_committed(peer_id{peer_}, committed);
  return report_reads() || committed != 0;
}

void connection::start(remote_access& access) noexcept {
  rely_on(use::accesses);
  const bool able = read_depth() != 0 && (remote_.port.has_atomics != 0 || moves_data(access));
  if (phase_ > phase::open) {
    access.outcome = fate_of_accesses();
  } else if (!able || (phase_ < phase::open && overdue_)) {
    access.outcome = remote_access::state::refused;
  } else {
    accesses_.push(access);
    settle();
  }
}

// Receiving.

void connection::on_any_receive(receive_buffer& buffer, std::size_t length) noexcept {
  const message_header header = buffer.header();
  if (admit_message(header, length)) {
    take_header(header);
    if (header.kind == message_kind::folded) {
      deliver_folded(buffer, length);
    } else {
      on_other_message(header, bytes(buffer.data(), length).subspan(sizeof header));
    }
  }
  recycle(buffer, header.kind == message_kind::credits ? 0 : 1);
}

void connection::on_failed_repost(int result) noexcept {
  fail(call_failure("ibv_post_recv", error_number(result)));
}

/// Checks a message, and does what its arrival calls for, whatever it says.
bool connection::admit_message(const message_header& header, std::size_t length) noexcept {
  const bool folded = header.kind == message_kind::folded;
  const std::size_t before_body = folded ? folded_head_size : sizeof header + header.head_size;
  const bool expected = phase_ == phase::accepted || (opened_ && phase_ != phase::dead);
  if (!expected || before_body > std::min(length, max_overhead) ||
      credits_ + header.credits > peer_window_.credits) {
    fail(malformed_message);
    return false;
  }
  if (phase_ == phase::accepted) {
    heard_ = true;
    greeting_ = std::max(greeting_, errand::due);
    // Only a side that has had our greeting sends anything but its own.
    if (header.kind != message_kind::greeting) greeting_ = errand::over;
    open_if_proven();
    unsettle();
  }
  if (header.starved != 0 && (folded || header.kind == message_kind::frame)) widen();
  return true;
}

void connection::on_other_message(const message_header& header, bytes rest) noexcept {
  const message_kind kind = header.kind;
  const bytes head = rest.first(header.head_size);
  std::uint64_t number = 0;
  if (head.size() == sizeof number) std::memcpy(&number, head.data(), sizeof number);
  if (kind == message_kind::frame) {
    context_.sink->on_frame(peer_id{peer_}, head, rest.subspan(head.size()));
  } else if (kind == message_kind::notice) {
    on_notice(number);
  } else if (kind == message_kind::widen &&
             std::cmp_less_equal(number, UINT8_MAX - peer_window_.credits)) {
    peer_window_.credits += number;
    credits_ += number;
  } else if (kind == message_kind::narrow &&
             std::cmp_less_equal(number, granted_.credits - first_.credits)) {
    granted_.credits -= number;
    receives_.release(number);
    device_.take_back(number);
  } else if (kind == message_kind::goodbye) {
    peer_left_ = true;
  } else if (kind != message_kind::credits && kind != message_kind::greeting) {
    fail(malformed_message);
  }
}

// Credit windows follow use: one that runs out grows fourfold, and one that lies idle is given
// back.

void connection::widen() noexcept {
  if (widening_ != 0 || phase_ != phase::open) return;
  const unsigned wanted = std::min<unsigned>(4 * granted_.credits, device_.plan().widest.credits);
  if (wanted == granted_.credits) return;
  widening_ = device_.lend(wanted - granted_.credits);
  if (widening_ == 0) return;
  unsettle();
  if (const int result = receives_.promise(widening_); result != 0) on_failed_repost(result);
}

/// Credits that the peer still owes follow in the next sweep.
void connection::narrow() noexcept {
  if (peer_window_.credits <= kept_when_idle_.credits || credits_ < 2) return;
  const unsigned spare =
      std::min<unsigned>(peer_window_.credits - kept_when_idle_.credits, credits_ - 1);
  if (!add_number(message_kind::narrow, spare)) return;
  peer_window_.credits -= spare;
  credits_ -= spare;
}

void connection::sweep() noexcept {
  if (phase_ != phase::open || farewell_ != errand::none || peer_left_) return;
  if (!std::exchange(sent_lately_, false)) narrow();
  // A queue pair that only receives never learns that its peer is gone. An empty write takes no
  // receive buffer, and is acknowledged even while the peer's process is stopped.
  if (!std::exchange(pulse_, false) && sends_.has_room() && !sends_.expects_completion()) {
    work_request& request = sends_.next();
    request.segment = {};
    request.verb.wr.rdma = {};
    sends_.add(IBV_WR_RDMA_WRITE, IBV_SEND_SIGNALED, work_id::purpose::heartbeat);
  }
  sends_.ring();
}

}  // namespace onward::detail::verbs
