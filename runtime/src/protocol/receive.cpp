// The receiver's side of a message.

#include <algorithm>
#include <cstring>

#include "engine/access.hpp"
#include "memory/streaming.hpp"
#include "observe/counters.hpp"
#include "protocol/message_engine.hpp"
#include "support/processor.hpp"

namespace onward::detail {
namespace {

void store(const mutable_buffer& to, std::size_t offset, bytes data) noexcept {
  if (to.shape != nullptr) [[unlikely]] {
    unpack(to, offset, data.data(), data.size());
  } else if (!data.empty()) {
    std::memcpy(static_cast<std::byte*>(to.data) + offset, data.data(), data.size());
  }
}

}  // namespace

/// The usual frame is a whole message that a receive waits for; all others go the general way.
/// For a small one this makes no call, and so needs no stack frame.
template <bool Small, bool Wildcards>
[[gnu::always_inline]] inline void protocol::on_awaited_frame(peer_id from, bytes head,
                                                              bytes body) noexcept {
  peer_state* sender = peers_.find(from);
  if (sender == nullptr || head.size() != sizeof(short_head) || careful_) [[unlikely]] {
    return on_any_frame(from, head, body);
  }
  short_head message;
  std::memcpy(&message.prefix, head.data(), sizeof message.prefix);
  std::memcpy(&message.key, head.data() + sizeof message.prefix, sizeof message.key);
  match_operation* found =
      Wildcards ? posted_.find_if_alike(message.key) : posted_.find_exactly(message.key);
  if (found == nullptr || access::kind(*found) != operation_kind::receive ||
      (Wildcards && (message.key.source | message.key.tag) < 0)) [[unlikely]] {
    return on_any_frame(from, head, body);
  }
  auto* op = static_cast<receive_operation*>(found);
  const std::size_t owed = sender->credit_owed + credit_cost(body.size());
  if (message.prefix.kind != frame_kind::eager || message.prefix.poisoned != 0 ||
      op->data_.shape != nullptr || op->data_.size < body.size() || owed >= sender->credit_batch)
      [[unlikely]] {
    return on_any_frame(from, head, body);
  }
  if constexpr (Small) {
    copy_small(op->data_.data, body.data(), body.size());
  } else {
    std::memcpy(op->data_.data, body.data(), body.size());
  }
  op->message_size_ = body.size();
  ++sender->frames_consumed;
  sender->credit += message.prefix.credit;
  sender->credit_owed = owed;
  if constexpr (Wildcards) {
    posted_.remove_alike(*op);
    op->key_ = message.key;
    op->peer_ = from;
  } else {
    posted_.remove_exact(*op);
  }
  satisfied_ = posted_.size() == 0;
  engine_.complete(*op);
}

void protocol::on_frame(peer_id from, bytes head, bytes body) noexcept {
  if (posted_.has_wildcards()) [[unlikely]] {
    return on_frame_among_wildcards(from, head, body);
  }
  if (body.size() > small_copy_limit) return on_longer_frame(from, head, body);
  on_awaited_frame<true, false>(from, head, body);
}

void protocol::on_longer_frame(peer_id from, bytes head, bytes body) noexcept {
  on_awaited_frame<false, false>(from, head, body);
}

void protocol::on_frame_among_wildcards(peer_id from, bytes head, bytes body) noexcept {
  if (body.size() > small_copy_limit) return on_any_frame(from, head, body);
  on_awaited_frame<true, true>(from, head, body);
}

void protocol::on_any_frame(peer_id from, bytes head, bytes body) noexcept {
  peer_state& sender = peer(from);
  ++sender.frames_consumed;
  const std::uint64_t completions = engine_.completions();
  if (!sender.failed() && !dispatch(sender, head, body)) reject_frame(from);
  satisfied_ = posted_.size() == 0 && engine_.completions() != completions;
}

void protocol::on_message(incoming message, bytes data) noexcept {
  if (message.eager && message.level == completion::delivered) {
    peer_state& from = peer(message.peer);
    answer(from, frame_kind::ack, message.transfer);
    message.ack = from.controls_taken + from.controls.size();
  }
  hand_over(message, data, nullptr);
}

/// Gives a message to the oldest operation that takes it, or else to the queue. `held` is its
/// arrival, if it has one already.
void protocol::hand_over(const incoming& message, bytes data, arrival* held) noexcept {
  while (match_operation* waiting = posted_.find(message.key)) {
    posted_.remove(*waiting);
    engine::begin(*waiting);  // If it was interrupted.
    if (access::kind(*waiting) == operation_kind::receive) {
      deliver(static_cast<receive_operation&>(*waiting), message, data);
      if (held != nullptr) held->destroy();
      return;
    }
    auto& probe = static_cast<probe_operation&>(*waiting);
    if (probe.mode_ == probe_mode::claim) {
      arrival& claimed = held != nullptr ? *held : unmatched_.stamp(arrival::make(message, data));
      return complete_probe(probe, message, &claimed);
    }
    complete_probe(probe, message, nullptr);
  }
  if (held != nullptr) return unmatched_.restore(*held);
  if (careful_ && is_for_nobody(message)) return free_credit(peer(message.peer), message.size);
  if (unmatched_.size() >= limits_.max_unmatched) {
    engine_.on_fatal("more than " + std::to_string(limits_.max_unmatched) +
                     " messages wait here for a receive, the latest from rank " +
                     std::to_string(index_of(message.peer)) + " with tag " +
                     std::to_string(message.key.tag) +
                     "; receive them sooner, or raise ONWARD_MAX_UNMATCHED");
  }
  unmatched_.push(arrival::make(message, data));
  tally(counter::unexpected_messages);
  if (message.key.context == notice_context && on_notice) on_notice();
}

void protocol::give_back(arrival& message) noexcept {
  message.unlink();
  if (message.retracted) return drop_retracted(message);
  hand_over(message, message.data(), &message);
}

[[gnu::always_inline]] inline void protocol::post(match_operation& op) noexcept {
  if (careful_) [[unlikely]] {
    if (interrupts(op)) {
      posted_.post(op);
      return engine_.interrupt(op);
    }
    const errc doom = doom_of(op.key_.context, op.peer_);
    if (doom != errc{}) return engine_.complete(op, doom);
  }
  engine::begin(op);
  posted_.post(op);
}

[[gnu::always_inline]] inline bool protocol::try_post(receive_operation& op) noexcept {
  const bool posted = unmatched_.size() == 0 && !op.claimed_ && !careful_ && posted_.try_post(op);
  if (posted) engine::begin(op);
  return posted;
}

[[gnu::always_inline]] inline arrival* protocol::find_arrival(const match_key& wanted) noexcept {
  return careful_ && is_closed(wanted.context) ? nullptr : unmatched_.find(wanted);
}

[[gnu::always_inline]] inline void protocol::receive(receive_operation& op) noexcept {
  arrival* message = std::exchange(op.claimed_.arrival_, nullptr);
  if (message == nullptr) {
    message = find_arrival(op.key_);
    if (message == nullptr) return post(op);
    unmatched_.remove(*message);
  } else {
    message->unlink();
  }
  engine::begin(op);
  deliver(op, *message, message->data());
  message->destroy();
}

[[gnu::noinline]] static void start_in_general(engine& owner, receive_operation& op) noexcept {
  const engine::guard hold(owner);
  messages_of(owner).receive(op);
}

void protocol::deliver(receive_operation& op, const incoming& message, bytes data) noexcept {
  op.key_ = message.key;
  op.peer_ = message.peer;
  op.message_size_ = message.size;
  if (message.poisoned) op.failure_ = errc::internal;
  peer_state& from = peer(message.peer);
  if (!message.eager) return start_rendezvous(from, op, message, data);

  store(op.data_, 0, data.first(std::min(data.size(), op.data_.size)));
  free_credit(from, data.size());
  if (message.level == completion::matched) {
    answer(from, frame_kind::ack, message.transfer, &op);
  } else if (message.ack == 0 || !finish_with_control(from, message.ack, op)) {
    // It waits for its own ack and no later frame, which a sender that is done might never read.
    finish(op);
  }
}

void protocol::start_rendezvous(peer_state& from, receive_operation& op, const incoming& message,
                                bytes token) noexcept {
  if (from.failed()) return engine_.complete(op, errc::peer_failed);
  go_head head{prefix_for(from, frame_kind::go),
               message.transfer,
               0,
               std::min<std::uint64_t>(message.size, op.data_.size),
               {}};
  if (head.size == 0) return send_control(from, bytes_of(head), &op);

  transfer& entry = transfers_.open(op, from.id, false);
  entry.remote = message.transfer;
  entry.size = head.size;
  entry.ack_due = message.level == completion::delivered;
  if (op.data_.shape == nullptr) {
    const std::span destination(static_cast<std::byte*>(op.data_.data), head.size);
    if (message.source == loan::open && try_read(from, entry, token, destination)) return;
    entry.token = from.link->expose(entry.id, destination);
  }
  head.destination = entry.id;
  head.prefix.has_token = entry.token ? 1 : 0;
  head.token = entry.token.value_or(region_token{});
  send_control(from, bytes_of(head));
}

bool protocol::on_data(peer_state& from, std::uint64_t id, bytes data) noexcept {
  transfer* entry = transfers_.find(id, from.id, false);
  if (entry == nullptr || data.size() > entry->size - entry->moved) return false;
  entry->moved += data.size();
  const mutable_buffer& to = static_cast<receive_operation*>(entry->op)->data_;
  const std::size_t offset = entry->size - entry->moved;  // The pieces come from the end.
  if (to.shape == nullptr && !data.empty() && will_be_evicted(offset)) {
    copy_past_caches(static_cast<std::byte*>(to.data) + offset, data.data(), data.size());
  } else {
    store(to, offset, data);
  }
  if (entry->moved == entry->size) end_rendezvous(from, *entry);
  return true;
}

std::span<std::byte> protocol::bulk_destination(peer_id from, std::uint64_t id) noexcept {
  const transfer* entry = transfers_.find(id, from, false);
  if (entry == nullptr || !entry->token) return {};
  return {static_cast<std::byte*>(static_cast<receive_operation*>(entry->op)->data_.data),
          entry->size};
}

void protocol::on_bulk_received(peer_id from, std::uint64_t id) noexcept {
  transfer* entry = transfers_.find(id, from, false);
  if (entry == nullptr) return;
  peer_state& sender = peer(from);
  ++sender.frames_consumed;
  end_rendezvous(sender, *entry);
}

void protocol::end_rendezvous(peer_state& from, transfer& entry) noexcept {
  auto& op = static_cast<receive_operation&>(*entry.op);
  if (entry.token) from.link->conceal(entry.id, *entry.token);
  transfers_.close(entry);
  if (entry.ack_due) {
    answer(from, frame_kind::ack, entry.remote, &op);
  } else {
    finish(op);
  }
}

void protocol::finish(receive_operation& op) noexcept {
  engine_.complete(op, op.message_size_ > op.data_.size ? errc::truncated : op.failure_);
}

void protocol::on_retract(peer_state& from, const message_head& head) noexcept {
  if (arrival* message = unmatched_.find_transfer(head.key, from.id, head.transfer)) {
    unmatched_.remove(*message);
    return drop_retracted(*message);
  }
  // Otherwise a receive has it, and will answer; or a probe, which may yet give it back.
  for (arrival& message : claimed_) {
    message.retracted |= message.peer == from.id && message.transfer == head.transfer;
  }
}

void protocol::drop_retracted(arrival& message) noexcept {
  peer_state& from = peer(message.peer);
  if (message.eager) free_credit(from, message.size);
  answer(from, frame_kind::retracted, message.transfer);
  message.destroy();
}

bool protocol::try_probe(probe_operation& op) noexcept {
  if (op.peer_ == peer_id::null) {
    op.claimed_.engine_ = &engine_;
    engine_.complete(op);
    return true;
  }
  arrival* message = find_arrival(op.key_);
  if (message == nullptr) {
    const errc doom = careful_ ? doom_of(op.key_.context, op.peer_) : errc{};
    if (doom != errc{}) engine_.complete(op, doom);
    return false;
  }
  const bool claim = op.mode_ == probe_mode::claim;
  if (claim) unmatched_.remove(*message);
  complete_probe(op, *message, claim ? message : nullptr);
  return true;
}

void protocol::complete_probe(probe_operation& op, const incoming& message,
                              arrival* claimed) noexcept {
  op.key_ = message.key;
  op.peer_ = message.peer;
  op.message_size_ = message.size;
  op.claimed_.engine_ = &engine_;
  op.claimed_.arrival_ = claimed;
  if (claimed != nullptr) claimed_.push_back(*claimed);
  engine_.complete(op);
}

void protocol::withdraw(match_operation& op) noexcept {
  if (!is_posted(op)) return;
  posted_.remove(op);
  engine_.complete(op, errc::cancelled);
}

void match_operation::withdraw() noexcept { messages_of(*engine_).withdraw(*this); }

error match_operation::error() const {
  const char* name = kind_ == operation_kind::probe ? "probe" : "receive";
  return messages_of(*engine_).explain(failure_, name, key_.source, peer_);
}

}  // namespace onward::detail

namespace onward {

void receive_operation::start() noexcept {
  detail::engine& owner = *engine_;
  if (peer_ == detail::peer_id::null) [[unlikely]] {
    const detail::engine::guard hold(owner);
    return owner.complete(*this);
  }
  if (!owner.lock().try_briefly([&] { return messages_of(owner).try_post(*this); })) {
    detail::start_in_general(owner, *this);
  }
}

error receive_operation::error() const {
  if (failure_ == errc::internal) {
    return {failure_, "receive", key_.source,
            "that rank's part in the collective has failed; its own error has the cause"};
  }
  if (failure_ != errc::truncated) return match_operation::error();
  return {failure_, "receive", key_.source,
          "the message with tag " + std::to_string(key_.tag) + " has " +
              std::to_string(message_size_) + " bytes, but the buffer holds only " +
              std::to_string(data_.size) + "; use a larger buffer"};
}

void probe_operation::start() noexcept {
  const detail::engine::guard hold(*engine_);
  if (!messages_of(*engine_).try_probe(*this) && !done()) messages_of(*engine_).post(*this);
}

bool probe_operation::try_now() noexcept {
  const auto found = [this] {
    detail::ownership& lock = engine_->lock();
    lock.enter();
    const bool hit = messages_of(*engine_).try_probe(*this);
    lock.leave_unchanged();
    return hit;
  };
  if (found()) return true;
  if (done()) return false;
  engine_->poll_for_caller();
  return found();
}

void claimed_message::give_back() noexcept {
  const detail::engine::guard hold(*engine_);
  messages_of(*engine_).give_back(*std::exchange(arrival_, nullptr));
}

}  // namespace onward
