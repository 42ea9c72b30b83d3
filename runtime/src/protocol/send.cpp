// The sender's side of a message.

#include <algorithm>
#include <cassert>

#include "engine/access.hpp"
#include "observe/counters.hpp"
#include "protocol/message_engine.hpp"
#include "support/processor.hpp"

namespace onward::detail {

/// The one place that admits an eager message. `transfer` is 0 unless it needs an ack. With no
/// urgency it tries only the channel's shortcut, which never queues.
[[gnu::always_inline]] inline send_result protocol::try_eager(
    peer_state& to, frame_prefix prefix, const match_key& key, std::uint64_t transfer,
    const const_buffer& data, std::optional<urgency> when) noexcept {
  const std::size_t size = data.size;
  if (credit_cost(size) > to.credit) return send_result::full;
  const auto first = std::bit_cast<std::uint64_t>(prefix);
  send_result result = send_result::committed;
  if (transfer != 0 || data.shape != nullptr || size >= to.link->short_limit ||
      !to.link->try_send_short(first, key.context, address_word(key), data.data, size)) {
    if (!when || size > to.link->max_body) return send_result::full;
    // A message_head, stored in the same words in which the transport will load it.
    const std::array<std::uint64_t, 5> head{loaded_alone(first), loaded_alone(key.context),
                                            loaded_alone(address_word(key)), transfer, size};
    const frame_body body{{loaded_alone(data.data), size, loaded_alone(data.shape)}, 0, size};
    result = to.link->try_send(
        bytes_of(head).first(transfer == 0 ? sizeof(short_head) : sizeof(message_head)), body,
        *when);
  }
  if (!taken(result)) return result;
  to.credit -= credit_cost(size);
  to.credit_owed = 0;
  ++to.frames_sent;
  tally(counter::eager_sends);
  return result;
}

[[gnu::always_inline]] inline bool protocol::try_send_short(peer_id id, const match_key& key,
                                                            const void* data,
                                                            std::size_t size) noexcept {
  peer_state* to = peers_.find(id);
  return to != nullptr && !careful_ && !to->congested() &&
         taken(try_eager(*to, prefix_for(*to, frame_kind::eager), key, 0, {data, size}, {}));
}

[[gnu::always_inline]] inline void protocol::send(send_operation& op, urgency when) noexcept {
  peer_state* to = peers_.find(op.peer_);
  if (to == nullptr || careful_ || to->congested() || op.level_ != completion::committed ||
      op.poisoned_) [[unlikely]] {
    return send_in_steps(op);
  }
  const send_result result =
      try_eager(*to, prefix_for(*to, frame_kind::eager), op.key_, 0, op.data_, when);
  if (result == send_result::committed) [[likely]] {
    return engine_.complete(op);
  }
  if (result != send_result::queued) return send_in_steps(op);
  engine::begin(op);
  on_eager_queued(*to, op);
  if (when == urgency::burst) engine_.on_burst_queued();
}

void protocol::on_eager_queued(peer_state& to, send_operation& op) noexcept {
  op.step_ = send_step::committing;
  to.uncommitted.push({&op});
}

void protocol::send_in_steps(send_operation& op) noexcept {
  if (op.peer_ == peer_id::null) return engine_.complete(op);
  peer_state& to = peer(op.peer_);
  if (careful_) {
    if (const errc doom = doom_of(op.key_.context, op.peer_); doom != errc{}) {
      return engine_.complete(op, doom);
    }
    if (!is_collective(op.key_.context)) op.level_ = std::max(op.level_, limits_.lowest_level);
  }
  engine::begin(op);
  if (to.backlog.empty() && try_first_frame(to, op)) return;
  tally(counter::backlogged_sends);
  op.step_ = send_step::backlogged;
  to.backlog.push_back(op);
  mark_congested(to);
}

bool protocol::try_first_frame(peer_state& to, send_operation& op) noexcept {
  assert(!to.failed());
  const bool eager = credit_cost(op.data_.size) <= to.credit && op.data_.size <= to.link->max_body;
  frame_prefix prefix = prefix_for(to, eager ? frame_kind::eager : frame_kind::envelope);
  prefix.level = op.level_;
  prefix.poisoned = op.poisoned_ ? 1 : 0;

  transfer* entry = nullptr;
  if (!eager || op.level_ != completion::committed) {
    entry = &transfers_.open(op, to.id, true);
    // The answer to an envelope is proof of its match.
    entry->ack_due = eager || op.level_ == completion::delivered;
  }
  const std::uint64_t id = entry != nullptr ? entry->id : 0;
  const send_result result =
      eager ? try_eager(to, prefix, op.key_, id, op.data_, urgency::now)
            : offer_envelope(to, {prefix, op.key_, id, op.data_.size}, *entry, op.data_);
  if (!taken(result)) {
    if (entry != nullptr) transfers_.close(*entry);
    return false;
  }
  op.transfer_ = transfer_table::slot_of(id);
  if (!eager) {
    tally(counter::rendezvous_sends);
    to.credit_owed = 0;
    op.step_ = send_step::awaiting_match;
  } else if (result == send_result::queued) {
    on_eager_queued(to, op);
  } else {
    on_all_committed(op);
  }
  return true;
}

send_result protocol::offer_envelope(peer_state& to, const message_head& head, transfer& entry,
                                     const const_buffer& data) noexcept {
  const std::byte* source = frame_body{data}.contiguous();
  const auto token =
      source != nullptr ? to.link->lend(entry.id, {source, data.size}) : std::nullopt;
  if (!token) return offer(to, bytes_of(head), {}, nullptr);
  entry.lent = true;
  const frame_body body{{&*token, sizeof *token}, 0, sizeof *token};
  const send_result result = offer(to, bytes_of(head), body, nullptr);
  if (!taken(result)) end_loan(to, entry);
  return result;
}

bool protocol::on_go(peer_state& from, const go_head& head) noexcept {
  transfer* entry = transfers_.find(head.transfer, from.id, true);
  if (entry == nullptr) return false;
  auto& op = static_cast<send_operation&>(*entry->op);
  if (op.step_ != send_step::awaiting_match || head.size > op.data_.size) return false;
  end_loan(from, *entry);
  entry->remote = head.destination;
  entry->size = head.size;

  const frame_body whole{op.data_, 0, head.size};
  if (head.size == 0) {
    entry->ack_due = false;
    on_all_committed(op);
  } else if (head.prefix.has_token != 0 && whole.contiguous() != nullptr &&
             from.link->start_bulk(entry->id, entry->remote, head.token,
                                   {whole.contiguous(), whole.size})) {
    tally(counter::bulk_sends);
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

void protocol::on_bulk_sent(peer_id from, std::uint64_t id) noexcept {
  if (transfer* entry = transfers_.find(id, from, true)) {
    on_all_committed(static_cast<send_operation&>(*entry->op));
  }
}

void protocol::on_bulk_refused(peer_id from, std::uint64_t id) noexcept {
  if (transfer* entry = transfers_.find(id, from, true)) {
    peer_state& to = peer(from);
    --to.frames_sent;
    start_stream(to, static_cast<send_operation&>(*entry->op));
  }
}

/// The send owes the wire nothing more. It is done, unless its level asks for an ack.
void protocol::on_all_committed(send_operation& op) noexcept {
  if (op.transfer_ != 0) {
    transfer& entry = transfers_.at(op.transfer_);
    if (entry.ack_due) {
      op.step_ = send_step::awaiting_ack;
      return;
    }
    transfers_.close(entry);
    if (entry.retracted) return end_withdrawn(op);
  }
  engine_.complete(op);
}

void protocol::end_withdrawn(send_operation& op) noexcept {
  const errc doom = doom_of(op.key_.context, op.peer_);
  engine_.complete(op, doom != errc{} ? doom : errc::cancelled);
}

bool protocol::on_ack(peer_state& from, std::uint64_t id, bool retracted) noexcept {
  transfer* entry = transfers_.find(id, from.id, true);
  if (entry == nullptr) return false;
  auto& op = static_cast<send_operation&>(*entry->op);
  entry->ack_due = false;
  entry->retracted = retracted;
  const bool read = entry->lent && !retracted;
  if (read) tally(counter::bulk_sends);
  end_loan(from, *entry);
  // At the other steps the ack has overtaken the transport's report, which will end the send.
  if (op.step_ == send_step::awaiting_ack ||
      (op.step_ == send_step::awaiting_match && (retracted || read))) {
    on_all_committed(op);
  }
  return true;
}

void protocol::withdraw(send_operation& op) noexcept {
  if (op.step_ == send_step::backlogged) {
    op.unlink();
    return end_withdrawn(op);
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
  if (op.transfer_ != 0 && transfers_.at(op.transfer_).lent) {
    reclaim(transfers_.at(op.transfer_), op.key_);
    return false;
  }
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
  const communicator_view& c = access::view(comm);
  engine& owner = *c.owner;
  return owner.lock().try_briefly([&] {
    return messages_of(owner).try_send_short(peer_id{c.peers[to]}, {c.context, c.rank, tag}, data,
                                             size);
  });
}

}  // namespace onward::detail

namespace onward {

void send_operation::start() noexcept {
  const detail::engine::guard hold(*engine_);
  messages_of(*engine_).send(*this, detail::urgency::now);
}

void send_operation::start_in_burst() noexcept {
  const detail::engine::guard hold(*engine_);
  messages_of(*engine_).send(
      *this, engine_->on_burst_queued ? detail::urgency::burst : detail::urgency::now);
  // Earlier long messages of the burst may have their match by now, and are still in the cache.
  if (step_ == detail::send_step::awaiting_match && detail::engine_depth == 1) engine_->poll();
}

void send_operation::withdraw() noexcept { messages_of(*engine_).withdraw(*this); }

bool send_operation::continue_from(const_buffer copy) noexcept {
  const detail::engine::guard hold(*engine_);
  return phase() != phase_t::pending || messages_of(*engine_).continue_from(*this, copy);
}

error send_operation::error() const {
  return messages_of(*engine_).explain(failure_, "send", rank_, peer_);
}

}  // namespace onward
