// Frames on their way out. One that finds no room waits here, in order, and so does the operation
// that owes it: nothing is ever copied aside and called done.

#include <cstring>

#include "engine/access.hpp"
#include "protocol/protocol.hpp"

namespace onward::detail {

/// Every frame of the link leaves through here, but for eager messages. `ends` is told once a
/// queued frame is committed.
send_result protocol::offer(peer_state& to, bytes head, const frame_body& body,
                            operation* ends) noexcept {
  const send_result result = to.link->try_send(head, body, urgency::now);
  if (taken(result)) ++to.frames_sent;
  if (result == send_result::queued) to.uncommitted.push({ends});
  return result;
}

bool protocol::try_control(peer_state& to, bytes head, receive_operation* debtor) noexcept {
  const send_result result = offer(to, head, {}, debtor);
  if (taken(result)) ++to.controls_taken;
  if (result == send_result::queued) {
    to.uncommitted[to.uncommitted.size() - 1].control = to.controls_taken;
  }
  if (result == send_result::committed && debtor != nullptr) finish(*debtor);
  return taken(result);
}

/// The head must come from prefix_for: the credit that it carries is no longer owed.
void protocol::send_control(peer_state& to, bytes head, receive_operation* debtor) noexcept {
  to.credit_owed = 0;
  if (to.failed()) {
    if (debtor != nullptr) finish(*debtor);
    return;
  }
  if (to.controls.empty() && try_control(to, head, debtor)) return;
  control_frame frame{{}, head.size(), debtor};
  std::memcpy(frame.head.data(), head.data(), head.size());
  to.controls.push(frame);
  mark_congested(to);
}

void protocol::answer(peer_state& to, frame_kind kind, std::uint64_t id,
                      receive_operation* debtor) noexcept {
  const transfer_head head{prefix_for(to, kind), id};
  send_control(to, bytes_of(head), debtor);
}

/// Returns false if that control frame is committed already.
bool protocol::finish_with_control(peer_state& to, std::uint64_t number,
                                   receive_operation& debtor) noexcept {
  if (to.failed()) return false;
  if (number > to.controls_taken) {
    to.controls[number - to.controls_taken - 1].debtor = &debtor;
    return true;
  }
  for (std::size_t i = 0; i != to.uncommitted.size(); ++i) {
    if (to.uncommitted[i].control != number) continue;
    to.uncommitted[i].ends = &debtor;
    return true;
  }
  return false;
}

void protocol::mark_congested(peer_state& to) noexcept {
  if (!to.congested()) congested_.push_back(to);
  busy_ = true;
}

bool protocol::poll() noexcept {
  bool moved = false;
  for (auto next = congested_.begin(); next != congested_.end();) {
    peer_state& to = *next;
    ++next;
    const std::uint64_t before = to.frames_sent;
    if (flush(to)) to.unlink();
    moved |= to.frames_sent != before;
  }
  busy_ = !congested_.empty();
  return moved;
}

/// Returns whether nothing is left.
bool protocol::flush(peer_state& to) noexcept {
  for (; !to.controls.empty(); to.controls.pop()) {
    const control_frame& frame = to.controls.front();
    if (!try_control(to, bytes(frame.head).first(frame.size), frame.debtor)) return false;
  }
  const auto drain = [](list<send_operation>& queue, auto try_one) {
    while (!queue.empty()) {
      send_operation& op = queue.pop_front();
      if (try_one(op)) continue;
      queue.insert(queue.begin(), op);
      return false;
    }
    return true;
  };
  return drain(to.backlog, [&](send_operation& op) { return try_first_frame(to, op); }) &&
         drain(to.streams, [&](send_operation& op) { return try_stream(to, op); });
}

void protocol::on_committed(peer_id from, std::size_t count) noexcept {
  peer_state& to = peer(from);
  for (; count != 0 && !to.uncommitted.empty(); --count) {
    operation* ended = to.uncommitted.pop().ends;
    if (ended == nullptr) continue;
    if (access::kind(*ended) == operation_kind::send) {
      on_all_committed(static_cast<send_operation&>(*ended));
    } else {
      finish(static_cast<receive_operation&>(*ended));
    }
  }
}

}  // namespace onward::detail
