#include "protocol/protocol.hpp"

#include <algorithm>
#include <cstring>
#include <exception>

#include "engine/access.hpp"
#include "engine/engine.hpp"
#include "observe/thresholds.hpp"

namespace onward::detail {
namespace {

template <class Head>
bool read_head(bytes from, Head& to) noexcept {
  if (from.size() != sizeof to) return false;
  std::memcpy(&to, from.data(), sizeof to);
  return true;
}

}  // namespace

protocol::protocol(engine& owner, directory& peers, network& net, const protocol_limits& limits)
    : engine_(owner),
      careful_(limits.lowest_level != completion::committed),
      first_window_(credit_window(limits.eager_memory, peers.job().size - 1)),
      full_window_(
          std::max(first_window_, credit_window(limits.eager_memory, threshold::busy_peers))),
      lendable_credit_(limits.eager_memory),
      limits_(limits),
      loopback_(peers.self()),
      directory_(peers),
      net_(net) {
  for (transport* carrier : net.transports()) attach(*carrier);
  attach(loopback_);
  busy_ = false;
  engine_.add_source(*this);  // After the transports, whose polls make room.
}

void protocol::attach(transport& carrier) {
  carrier.attach(*this);
  engine_.add_source(carrier);
}

peer_state& protocol::add_peer(peer_id id) noexcept {
  peer_state& added = peers_.add(id);
  set_window(added, first_window_);
  try {
    transport& carrier = id == directory_.self() ? loopback_ : net_.transport_for(id);
    added.carrier = &carrier;
    added.transport_name = carrier.name();
    added.link = &carrier.channel_to(id);
    added.credit = first_window_;
  } catch (const std::exception& refusal) {
    fail_peer(id, refusal.what());
  }
  return added;
}

void protocol::reject_frame(peer_id from) noexcept {
  engine_.on_fatal(directory_.describe(from) + " sent a frame that breaks the protocol" +
                   "; check that every host has the same version of Onward");
}

bool protocol::dispatch(peer_state& from, bytes head, bytes body) noexcept {
  frame_prefix prefix;
  if (head.size() < sizeof prefix) return false;
  std::memcpy(&prefix, head.data(), sizeof prefix);
  if (prefix.level > completion::matched) return false;
  from.credit += prefix.credit;

  message_head message{};
  transfer_head brief{};
  number_head counted{};
  go_head go{};
  switch (prefix.kind) {
    case frame_kind::eager:
    case frame_kind::envelope: {
      const bool eager = prefix.kind == frame_kind::eager;
      if (short_head plain;
          eager && prefix.level == completion::committed && read_head(head, plain)) {
        message = {prefix, plain.key, 0, body.size()};
      } else if (!read_head(head, message)) {
        return false;
      }
      if (pattern_of(message.key) != 0) return false;
      const bool lent = !eager && body.size() == sizeof(source_token);
      if (!lent && body.size() != (eager ? message.size : 0)) return false;
      // Only a lack of credit keeps so small a message from coming whole.
      if (!eager && message.size <= from.link->max_body && widen_window(from)) {
        answer(from, frame_kind::credit, 0);
      }
      on_message({message.key, message.size, message.transfer, from.id, prefix.level, eager,
                  prefix.poisoned != 0, lent ? loan::open : loan::none},
                 body);
      return true;
    }
    case frame_kind::go:
      return read_head(head, go) && on_go(from, go);
    case frame_kind::data:
      return read_head(head, brief) && on_data(from, brief.transfer, body);
    case frame_kind::ack:
    case frame_kind::retracted:
      return read_head(head, brief) &&
             on_ack(from, brief.transfer, prefix.kind == frame_kind::retracted);
    case frame_kind::credit:
      return true;
    case frame_kind::retract:
      if (!read_head(head, message)) return false;
      on_retract(from, message);
      return true;
    case frame_kind::reclaim:
      if (!read_head(head, message)) return false;
      on_reclaim(from, message);
      return true;
    case frame_kind::reclaimed:
      if (!read_head(head, brief)) return false;
      on_reclaimed(from, brief.transfer);
      return true;
    case frame_kind::recall:
      if (!read_head(head, counted)) return false;
      on_recall(from, counted.number);
      return true;
    case frame_kind::refund:
      return read_head(head, counted) && on_refund(from, counted.number);
    case frame_kind::detour:
      if (!read_head(head, counted)) return false;
      on_detour(from, counted.number);
      return true;
  }
  return false;
}

void protocol::for_each_under_way(const std::function<void(operation&)>& visit) const {
  transfers_.for_each([&](const transfer& entry) { visit(*entry.op); });
  const auto visit_unless_transfer = [&](operation* op) {
    if (op == nullptr) return;
    const bool sends = access::kind(*op) == operation_kind::send;
    if (!sends || static_cast<send_operation*>(op)->transfer_ == 0) visit(*op);
  };
  for (const auto& each : peers_.all()) {
    for (const control_frame& frame : each->controls) visit_unless_transfer(frame.debtor);
    for (send_operation& op : each->backlog) visit_unless_transfer(&op);
    for (const queued_frame& frame : each->uncommitted) visit_unless_transfer(frame.ends);
  }
}

}  // namespace onward::detail
