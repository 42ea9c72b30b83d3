#include "profile/obstacle.hpp"

#include "engine/access.hpp"
#include "engine/waiter.hpp"
#include "profile/record.hpp"
#include "protocol/message_engine.hpp"

namespace onward::detail::profile {
namespace {

int rank_or_anybody(peer_id peer) noexcept { return index_of(peer) < 0 ? anybody : index_of(peer); }

/// Tasks do not say what they are suspended on, so any operation of the application's will do.
const operation* some_pending_operation(message_engine& owner) {
  const operation* found = nullptr;
  const auto consider = [&](const auto& op) {
    if (found == nullptr && !is_private(access::key(op).context)) found = &op;
  };
  owner.messages().for_each_under_way([&](const operation& op) {
    if (access::kind(op) == operation_kind::send) consider(static_cast<const send_operation&>(op));
  });
  owner.messages().posted().for_each([&](const match_operation& op) { consider(op); });
  if (found == nullptr && !owner.conditions().empty()) found = &owner.conditions().front();
  return found;
}

}  // namespace

int awaited_peer(message_engine& owner, const operation& op) {
  if (op.done()) return nobody;
  const operation* step = nullptr;
  switch (access::kind(op)) {
    case operation_kind::send: {
      const auto& send = static_cast<const send_operation&>(op);
      const send_step now = protocol::step(send);
      const bool held = now == send_step::backlogged || now == send_step::awaiting_match ||
                        now == send_step::awaiting_ack;
      return held ? index_of(access::peer(send)) : nobody;
    }
    case operation_kind::receive:
    case operation_kind::probe: {
      const auto& match = static_cast<const match_operation&>(op);
      return protocol::is_posted(match) ? rank_or_anybody(access::peer(match)) : nobody;
    }
    case operation_kind::condition:
      return rank_or_anybody(static_cast<const condition&>(op).peer());
    case operation_kind::routine:
      step = access::awaited(static_cast<const routine&>(op));
      break;
    case operation_kind::composite:
      step = some_pending_operation(owner);
      break;
    case operation_kind::outside:
    case operation_kind::event:
      break;
  }
  return step != nullptr ? awaited_peer(owner, *step) : nobody;
}

int awaited_peer(message_engine& owner, const blocked_wait& wait) {
  int found = nobody;
  for (const operation* op : wait.operations) {
    if (op == nullptr) continue;
    const int peer = awaited_peer(owner, *op);
    if (wait.kind == wait_kind::any ? peer == nobody : peer != nobody) return peer;
    if (wait.kind == wait_kind::any) found = found == nobody || found == peer ? peer : anybody;
  }
  return found;
}

call_site site_of(message_engine& owner, const blocked_wait& wait) {
  const operation* op = wait.operations.size() == 1 ? wait.operations[0] : nullptr;
  if (op == nullptr || access::kind(*op) != operation_kind::composite) return wait.site;
  op = some_pending_operation(owner);
  if (op == nullptr) return wait.site;
  while (const routine* whole = access::suspended_routine(*op)) op = whole;
  return op->site();
}

}  // namespace onward::detail::profile
