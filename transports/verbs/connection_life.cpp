// How a connection opens, and how it ends.

#include <algorithm>

#include <fmt/format.h>

#include "connection.hpp"
#include "support/processor.hpp"

namespace onward::detail::verbs {

connection::connection(connection_context& context, int peer, address remote, const path& route)
    : context_(context),
      device_(context.device),
      peer_(peer),
      own_receives_(device_.pool(), nullptr, 0),
      receives_(device_.shared_receives() != nullptr ? *device_.shared_receives() : own_receives_),
      accesses_(device_),
      remote_(std::move(remote)),
      route_(route),
      sends_(device_, context.chain, *this, peer) {
  max_body =
      std::min<std::size_t>(device_.plan().buffer_size, remote_.port.buffer_size) - max_overhead;
  chunk_size = max_body;
}

ibv_mtu connection::mtu() const noexcept {
  return std::min(device_.where().mtu, static_cast<ibv_mtu>(remote_.port.mtu));
}

std::uint8_t connection::read_depth() const noexcept {
  return std::min(device_.where().read_depth(), remote_.port.read_depth);
}

// Set-up.

void connection::book() { granted_ = first_ = device_.admit(!to_self()); }

void connection::create_queue_pair() {
  if (!promised_) {
    device_.provide();
    promised_ = true;
    check(receives_.promise(granted_.buffers()), "ibv_post_srq_recv");
  }
  adapter::queue_pair fresh = device_.create_queue_pair();
  context_.by_queue_pair.set(fresh.handle->qp_num, *this);
  sends_.reset(std::move(fresh));
  phase_ = phase::connecting;
}

void connection::post_own_receives() { check(own_receives_.attach(queue_pair()), "ibv_post_recv"); }

offer connection::make_offer(offer::step kind) const noexcept {
  return {.secret = context_.password,
          .source = context_.rank,
          .target = peer_,
          .queue_pair = queue_pair() != nullptr ? queue_pair()->qp_num : 0,
          .granted = granted_,
          .kept_when_idle = device_.plan().shared_queue ? first_ : device_.plan().widest,
          .kind = kind,
          .unused = 0};
}

void connection::accept(const offer& theirs) noexcept {
  peer_window_ = theirs.granted;
  kept_when_idle_ = theirs.kept_when_idle;
  credits_ = theirs.granted.credits;
  phase_ = phase::accepted;
}

void connection::greet() noexcept {
  if (phase_ != phase::accepted) return;
  greeting_ = std::max(greeting_, errand::due);
  settle();
}

bool connection::add_greeting() noexcept {
  buffer_pool& pool = device_.pool();
  if (!sends_.has_room() || !pool.has_send_buffer()) return false;
  work_request& request = sends_.next();
  const std::uint16_t buffer = pool.take_send_buffer();
  const std::size_t length = std::min(bytes_in(mtu()), max_body + max_overhead);
  const message_header header = spend_credit(message_kind::greeting, 0);
  std::memset(pool.send_buffer(buffer), 0, length);
  std::memcpy(pool.send_buffer(buffer), &header, sizeof header);
  request.segment = {reinterpret_cast<std::uintptr_t>(pool.send_buffer(buffer)),
                     static_cast<std::uint32_t>(length), pool.send_key()};
  sends_.add(IBV_WR_SEND, IBV_SEND_SIGNALED, work_id::purpose::greeting, buffer);
  greeting_ = errand::posted;
  return true;
}

void connection::open_if_proven() noexcept {
  if (phase_ != phase::accepted || !heard_ || greeting_ != errand::over) return;
  phase_ = phase::open;
  opened_ = true;
  if (!to_self()) ++context_.openings;
  if (sends_.fits_inline(folded_head_size + small_copy_limit)) short_limit = small_copy_limit + 1;
  unsettle();
}

void connection::set_back(std::string cause) noexcept {
  constexpr unsigned most_setbacks = 6;
  if (setbacks_++ == 0 && phase_ < phase::open) failure_ = std::move(cause);
  if (setbacks_ == most_setbacks) fail(failure_);
}

bool connection::turn_accesses_away() noexcept {
  accesses_.end_all(remote_access::state::refused);
  return !std::exchange(overdue_, true);
}

// The end.

void connection::say_goodbye() noexcept {
  if (phase_ != phase::open || farewell_ != errand::none) return;
  farewell_ = errand::due;
  settle();
}

bool connection::closed() const noexcept {
  if (phase_ != phase::open) return phase_ > phase::open || !greeted();
  // On iWARP a completion only means that the data has left, so the peer must answer as well.
  return farewell_ == errand::over && peer_left_;
}

void connection::fail(std::string cause) noexcept {
  if (phase_ >= phase::broken) return;  // The first error is the cause; the rest are its flushes.
  // A queue pair that was never ready has received nothing, so all it holds can serve others.
  // On iWARP the kernel may still be connecting it.
  const bool untouched = phase_ == phase::connecting &&
                         (queue_pair() == nullptr || device_.where().kind != fabric::iwarp);
  phase_ = phase::broken;
  failure_ = std::move(cause);
  unsettle();
  if (!untouched) return sends_.stop();
  sends_.reset();
  if (promised_) receives_.release(first_.buffers());
  own_receives_.clear();
  if (first_.credits != 0) device_.dismiss(first_);
}

void connection::sever() noexcept {
  fail("the rank has failed");
  phase_ = phase::dead;
  if (linked()) unlink();
  bulk_.clear();
  bulk_posted_ = 0;
  exposed_.clear();
  accesses_.end_all(remote_access::state::failed);
  if (partner_ != nullptr) std::exchange(partner_, nullptr)->sever();
  reads_.clear();
  while (!loans_.empty()) end_loan(loans_.begin()->first);
}

bool connection::abandon() noexcept {
  if (used_ || !exposed_.empty()) return false;
  fail("the rank has taken another path");
  accesses_.end_all(fate_of_accesses());
  opened_ = false;
  sever();
  return true;
}

void connection::repeat_report() noexcept {
  if (phase_ != phase::dead || opened_) return;
  phase_ = phase::broken;
  unsettle();
}

void connection::report_failure() noexcept {
  accesses_.end_all(fate_of_accesses());
  sever();
  if (reliance_ == use::stripes) opened_ = false;  // The pair can do without it.
  // Goodbyes are said once every rank is in its last fence. From then on, leaving is no failure.
  if (peer_left_ || context_.leaving || to_self()) return;
  const std::string cause = fmt::format("{} ({})", failure_, describe_route());
  if (opened_) {
    context_.sink->on_failure(peer_id{peer_}, cause);
  } else {
    context_.sink->on_unreachable(peer_id{peer_}, *this, cause);
  }
}

std::string connection::describe_route() const {
  const port& local = device_.where();
  if (local.kind == fabric::infiniband) {
    return fmt::format("from {}, LID {}, to LID {}", local.name(), local.attributes.lid,
                       remote_.port.lid);
  }
  return fmt::format("from {}, {}, to {}", local.name(), describe(route_.from),
                     describe(route_.to));
}

std::string connection::stall_reason() const {
  if (phase_ < phase::open) {
    return fmt::format("no answer yet to the connection {}; if that lasts, {}", describe_route(),
                       greeted() ? mtu_cure : path_cure);
  }
  if (phase_ > phase::open) return failure_;
  if (sends_.full()) return "the send queue is full, " + describe_route();
  if (!device_.has_completion_entry()) return "the completion queue is full";
  if (!device_.pool().has_send_buffer()) {
    return "every pinned send buffer is in use (" + device_.settings().pin_limit_name + ")";
  }
  return {};
}

}  // namespace onward::detail::verbs
