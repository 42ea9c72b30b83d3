// The sender's side of a message.

#include <algorithm>

#include "engine/communicator_state.hpp"
#include "engine/engine.hpp"
#include "protocol/protocol.hpp"

namespace onward::detail {

[[gnu::always_inline]] inline void protocol::send(send_operation& op, urgency when) noexcept {
  peer_state& to = peer(op.peer_);
  const std::size_t size = op.data_.size;
  // A failed peer has no credit, so the test for credit comes before any use of the link.
  const bool short_and_clear = credit_cost(size) <= to.credit && size <= to.link->max_body &&
                               !to.congested() && op.level_ == completion::committed &&
                               limits_.lowest_level == completion::committed;
  if (short_and_clear) [[likely]] {
    // A short_head, stored in the same words in which the transport will load it.
    const std::array head{
        loaded_alone(std::bit_cast<std::uint64_t>(prefix_for(to, frame_kind::eager))),
        loaded_alone(op.key_.context), loaded_alone(address_word(op.key_))};
    const frame_body body{
        {loaded_alone(op.data_.data), size, loaded_alone(op.data_.shape)}, 0, size};
    const send_result result = to.link->try_send(bytes_of(head), body, when);
    if (taken(result)) [[likely]] {
      to.credit -= credit_cost(size);
      to.credit_owed = 0;
      ++to.frames_sent;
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
    op.step_ = send_step::streaming;
    from.streams.push_back(op);
    mark_congested(from);
  }
  return true;
}

/// Returns whether the last piece was taken.
bool protocol::try_stream(peer_state& to, send_operation& op) noexcept {
  transfer& entry = transfers_.at(op.transfer_);
  const transfer_head head{{frame_kind::data}, entry.remote};
  for (;;) {
    const std::size_t size = std::min<std::size_t>(entry.size - entry.moved, to.link->chunk_size);
    const bool last = entry.moved + size == entry.size;
    const send_result result =
        offer(to, bytes_of(head), {op.data_, entry.moved, size}, last ? &op : nullptr);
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
  const bool in_use = op.step_ == send_step::bulk || op.step_ == send_step::committing ||
                      (op.step_ == send_step::streaming && !peer(op.peer_).uncommitted.empty());
  if (!in_use) op.data_ = copy;
  return !in_use;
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
}

void send_operation::withdraw() noexcept { engine_->messages().withdraw(*this); }

bool send_operation::continue_from(const_buffer copy) noexcept {
  const detail::engine::guard hold(*engine_);
  return phase() != phase_t::pending || engine_->messages().continue_from(*this, copy);
}

error send_operation::error() const { return engine_->explain(failure_, "send", rank_, peer_); }

}  // namespace onward
