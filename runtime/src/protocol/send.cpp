// The sender's side of a message.

#include <algorithm>

#include "engine/access.hpp"
#include "engine/communicator_state.hpp"
#include "engine/engine.hpp"
#include "protocol/protocol.hpp"
#include "support/processor.hpp"

namespace onward::detail {

/// Whether a message could leave now, and need no answer. A failed peer has no credit, so this
/// comes before any use of the link.
[[gnu::always_inline]] inline bool protocol::can_go_eagerly(const peer_state& to,
                                                            std::size_t size) const noexcept {
  return credit_cost(size) <= to.credit && !to.congested() &&
         limits_.lowest_level == completion::committed;
}

[[gnu::always_inline]] inline void protocol::count_eager(peer_state& to,
                                                         std::size_t size) noexcept {
  to.credit -= credit_cost(size);
  to.credit_owed = 0;
  ++to.frames_sent;
}

[[gnu::always_inline]] inline bool protocol::try_send_short(int rank, const match_key& key,
                                                            const void* data,
                                                            std::size_t size) noexcept {
  peer_state* to = peers_.find(rank);
  if (to == nullptr || !can_go_eagerly(*to, size) || size >= to->link->short_limit) return false;
  const auto prefix = std::bit_cast<std::uint64_t>(prefix_for(*to, frame_kind::eager));
  if (!to->link->try_send_short(prefix, key.context, address_word(key), data, size)) return false;
  count_eager(*to, size);
  return true;
}

[[gnu::always_inline]] inline void protocol::send(send_operation& op, urgency when) noexcept {
  if (op.level_ == completion::committed && op.data_.shape == nullptr &&
      try_send_short(op.peer_, op.key_, op.data_.data, op.data_.size)) {
    return engine_.complete(op);
  }
  send_eagerly_or_in_steps(op, when);
}

void protocol::send_eagerly_or_in_steps(send_operation& op, urgency when) noexcept {
  peer_state& to = peer(op.peer_);
  const std::size_t size = op.data_.size;
  if (op.level_ == completion::committed && can_go_eagerly(to, size) && size <= to.link->max_body)
      [[likely]] {
    // A short_head, stored in the same words in which the transport will load it.
    const std::array head{
        loaded_alone(std::bit_cast<std::uint64_t>(prefix_for(to, frame_kind::eager))),
        loaded_alone(op.key_.context), loaded_alone(address_word(op.key_))};
    const frame_body body{
        {loaded_alone(op.data_.data), size, loaded_alone(op.data_.shape)}, 0, size};
    const send_result result = to.link->try_send(bytes_of(head), body, when);
    if (taken(result)) [[likely]] {
      count_eager(to, size);
      if (result == send_result::committed) [[likely]] {
        engine_.complete(op);
        return;
      }
      engine::begin(op);
      op.step_ = send_step::committing;
      to.uncommitted.push({&op});
      if (when == urgency::burst) on_burst_queued();
      return;
    }
  }
  send_in_steps(to, op);
}

void protocol::send_in_steps(peer_state& to, send_operation& op) noexcept {
  if (doomed(op.key_, op.peer_)) return engine_.complete(op, errc::peer_failed);
  if (!is_collective(op.key_.context)) op.level_ = std::max(op.level_, limits_.lowest_level);
  engine::begin(op);
  if (to.backlog.empty() && try_first_frame(to, op)) return;
  op.step_ = send_step::backlogged;
  to.backlog.push_back(op);
  mark_congested(to);
}

bool protocol::try_first_frame(peer_state& to, send_operation& op) noexcept {
  const std::size_t size = op.data_.size;
  const bool eager = size <= to.link->max_body && credit_cost(size) <= to.credit;
  message_head head{prefix_for(to, eager ? frame_kind::eager : frame_kind::envelope), op.key_, 0,
                    size};
  head.prefix.level = op.level_;

  transfer* entry = nullptr;
  if (!eager || op.level_ != completion::committed) {
    entry = &transfers_.open(op, to.rank, true);
    // The answer to an envelope is proof of its match.
    entry->ack_due = eager || op.level_ == completion::delivered;
    head.transfer = entry->id;
  }
  const bytes head_bytes =
      bytes_of(head).first(entry != nullptr ? sizeof head : sizeof(short_head));
  const send_result result =
      offer(to, head_bytes, {op.data_, 0, eager ? size : 0}, eager ? &op : nullptr);
  if (!taken(result)) {
    if (entry != nullptr) transfers_.close(*entry);
    return false;
  }
  to.credit_owed = 0;
  op.transfer_ = transfer_table::slot_of(head.transfer);
  op.step_ = eager ? send_step::committing : send_step::awaiting_match;
  if (eager) {
    to.credit -= credit_cost(size);
    if (result == send_result::committed) on_all_committed(op);
  }
  return true;
}

bool protocol::on_go(peer_state& from, const go_head& head) noexcept {
  transfer* entry = transfers_.find(head.transfer, from.rank, true);
  if (entry == nullptr) return false;
  auto& op = static_cast<send_operation&>(*entry->op);
  if (op.step_ != send_step::awaiting_match || head.size > op.data_.size) return false;
  entry->remote = head.destination;
  entry->size = head.size;

  const frame_body whole{op.data_, 0, head.size};
  if (head.size == 0) {
    entry->ack_due = false;
    on_all_committed(op);
  } else if (head.prefix.has_token != 0 && whole.contiguous() != nullptr &&
             from.link->start_bulk(entry->id, entry->remote, head.token,
                                   {whole.contiguous(), whole.size})) {
    op.step_ = send_step::bulk;
    ++from.frames_sent;
  } else {
    start_stream(from, op);
  }
  return true;
}

void protocol::start_stream(peer_state& to, send_operation& op) noexcept {
  op.step_ = send_step::streaming;
  to.streams.push_back(op);
  mark_congested(to);
}

/// Returns whether the last piece was taken. Programs mostly write and read from the front, so the
/// end is what the sender's cache still holds, and the front what the receiver's should: the pieces
/// go from the end to the front.
bool protocol::try_stream(peer_state& to, send_operation& op) noexcept {
  transfer& entry = transfers_.at(op.transfer_);
  const transfer_head head{{frame_kind::data}, entry.remote};
  for (;;) {
    // Only the first piece is short, so that the others are aligned as the buffer is.
    const std::size_t left = entry.size - entry.moved;
    const std::size_t size = (left - 1) % to.link->chunk_size + 1;
    const bool last = size == left;
    const send_result result =
        offer(to, bytes_of(head), {op.data_, left - size, size}, last ? &op : nullptr);
    if (!taken(result)) return false;
    entry.moved += size;
    if (!last) continue;
    op.step_ = send_step::committing;
    if (result == send_result::committed) on_all_committed(op);
    return true;
  }
}

void protocol::on_bulk_sent(int from, std::uint64_t id) noexcept {
  if (transfer* entry = transfers_.find(id, from, true)) {
    on_all_committed(static_cast<send_operation&>(*entry->op));
  }
}

void protocol::on_bulk_refused(int from, std::uint64_t id) noexcept {
  if (transfer* entry = transfers_.find(id, from, true)) {
    peer_state& to = peer(from);
    --to.frames_sent;
    start_stream(to, static_cast<send_operation&>(*entry->op));
  }
}

/// The send owes the wire nothing more. It is done, unless its level asks for an ack.
void protocol::on_all_committed(send_operation& op) noexcept {
  errc failure{};
  if (op.transfer_ != 0) {
    transfer& entry = transfers_.at(op.transfer_);
    if (entry.ack_due) {
      op.step_ = send_step::awaiting_ack;
      return;
    }
    if (entry.retracted) failure = errc::cancelled;
    transfers_.close(entry);
  }
  engine_.complete(op, failure);
}

bool protocol::on_ack(peer_state& from, std::uint64_t id, bool retracted) noexcept {
  transfer* entry = transfers_.find(id, from.rank, true);
  if (entry == nullptr) return false;
  auto& op = static_cast<send_operation&>(*entry->op);
  entry->ack_due = false;
  entry->retracted = retracted;
  // At the other steps the ack has overtaken the transport's report, which will end the send.
  if (op.step_ == send_step::awaiting_ack || (retracted && op.step_ == send_step::awaiting_match)) {
    on_all_committed(op);
  }
  return true;
}

void protocol::withdraw(send_operation& op) noexcept {
  if (op.step_ == send_step::backlogged) {
    op.unlink();
    return engine_.complete(op, errc::cancelled);
  }
  if (op.transfer_ == 0) return;
  const transfer& entry = transfers_.at(op.transfer_);
  const bool unmatched =
      op.step_ == send_step::awaiting_match || (op.level_ == completion::matched && entry.ack_due);
  if (!unmatched) return;
  peer_state& to = peer(op.peer_);
  const message_head head{prefix_for(to, frame_kind::retract), op.key_, entry.id, 0};
  send_control(to, bytes_of(head));
}

bool protocol::continue_from(send_operation& op, const_buffer copy) noexcept {
  if (op.step_ == send_step::bulk) {
    const std::uint64_t id = transfers_.at(op.transfer_).id;
    if (peer(op.peer_).link->recall_bulk(id)) on_bulk_refused(op.peer_, id);
  }
  const bool in_use = op.step_ == send_step::bulk || op.step_ == send_step::committing ||
                      (op.step_ == send_step::streaming && !peer(op.peer_).uncommitted.empty());
  if (!in_use) op.data_ = copy;
  return !in_use;
}

static_assert(longest_short_send == small_copy_limit);

bool try_send_short(const communicator& comm, const void* data, std::size_t size, int to,
                    int tag) noexcept {
  const communicator_view& c = access::state(comm);
  engine& owner = *c.owner;
  return owner.lock().try_briefly([&] {
    return owner.messages().try_send_short(c.members[to], {c.context, c.rank, tag}, data, size);
  });
}

}  // namespace onward::detail

namespace onward {

void send_operation::start() noexcept {
  const detail::engine::guard hold(*engine_);
  engine_->messages().send(*this, detail::urgency::now);
}

void send_operation::start_in_burst() noexcept {
  const detail::engine::guard hold(*engine_);
  detail::protocol& messages = engine_->messages();
  messages.send(*this, messages.on_burst_queued ? detail::urgency::burst : detail::urgency::now);
  // Earlier long messages of the burst may have their match by now, and are still in the cache.
  if (step_ == detail::send_step::awaiting_match && detail::engine_depth == 1) engine_->poll();
}

void send_operation::withdraw() noexcept { engine_->messages().withdraw(*this); }

bool send_operation::continue_from(const_buffer copy) noexcept {
  const detail::engine::guard hold(*engine_);
  return phase() != phase_t::pending || engine_->messages().continue_from(*this, copy);
}

error send_operation::error() const { return engine_->explain(failure_, "send", rank_, peer_); }

}  // namespace onward
