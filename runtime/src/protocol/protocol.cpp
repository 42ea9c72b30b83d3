#include "protocol/protocol.hpp"

#include <algorithm>
#include <cstring>
#include <exception>
#include <vector>

#include "engine/access.hpp"
#include "engine/engine.hpp"

namespace onward::detail {
namespace {

std::size_t credit_window(std::size_t memory, int ranks) noexcept {
  // More than the upper bound buys no speed. Below the lower, even tiny messages would wait.
  const std::size_t share = memory / static_cast<std::size_t>(std::max(ranks - 1, 1));
  const std::size_t most = std::clamp<std::size_t>(memory / 2, 0, std::size_t{1} << 30U);
  return std::clamp(share, std::min<std::size_t>(most, 4096), most);
}

template <class Head>
bool read_head(bytes from, Head& to) noexcept {
  if (from.size() != sizeof to) return false;
  std::memcpy(&to, from.data(), sizeof to);
  return true;
}

}  // namespace

protocol::protocol(engine& owner, const job_map& map, network& net, const protocol_limits& limits)
    : engine_(owner),
      peers_(map.size),
      credit_window_(credit_window(limits.eager_memory, map.size)),
      credit_batch_(credit_window_ / 4),
      limits_(limits),
      loopback_(map.rank),
      map_(map),
      net_(net) {}

peer_state& protocol::add_peer(int rank) noexcept {
  peer_state& added = peers_.add(rank);
  try {
    transport& carrier = rank == map_.rank ? loopback_ : net_.transport_for(rank);
    added.transport_name = carrier.name();
    added.link = &carrier.channel_to(rank);
    added.credit = credit_window_;
  } catch (const std::exception& refusal) {
    engine_.fail_peer(rank, refusal.what());
  }
  return added;
}

void protocol::on_broken_frame(int from) noexcept {
  engine_.on_fatal("rank " + std::to_string(from) + " sent a frame that breaks the protocol" +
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
      if (body.size() != (eager ? message.size : 0)) return false;
      on_message({message.key, message.size, message.transfer, from.rank, prefix.level, eager},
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

void protocol::on_failure(int from, std::string_view cause) noexcept {
  engine_.fail_peer(from, std::string(cause));
}

const peer_state* protocol::failed_peer(int rank) const noexcept {
  const peer_state* named = rank >= 0 ? peers_.find(rank) : nullptr;
  return named != nullptr && named->failed() ? named : first_failed_;
}

/// After a failure, a wait for any source may be a wait for the dead, and so may any step of a
/// collective, through a chain of live ranks. Failing them too is what rules out a hang.
bool protocol::doomed(const match_key& key, int rank) const noexcept {
  if (first_failed_ == nullptr) return false;
  return rank == any_source || is_collective(key.context) || failed_peer(rank)->rank == rank;
}

bool protocol::fail_peer(int rank, std::string_view cause) noexcept {
  peer_state* known = peers_.find(rank);
  peer_state& dead = known != nullptr ? *known : peers_.add(rank);
  if (!dead.failure.empty()) return false;
  dead.failure = cause.empty() ? "the connection was lost" : cause;
  if (first_failed_ == nullptr) first_failed_ = &dead;

  std::vector<operation*> victims;
  for_each_under_way([&](operation& op) {
    const bool sends = access::kind(op) == operation_kind::send;
    const int other =
        sends ? static_cast<send_operation&>(op).peer_ : static_cast<receive_operation&>(op).peer_;
    if (other == rank) victims.push_back(&op);
  });
  transfers_.for_each([&](const transfer& entry) {
    if (entry.peer != rank) return;
    if (entry.token) dead.link->conceal(entry.id, *entry.token);
    transfers_.close(transfers_.at(transfer_table::slot_of(entry.id)));
  });
  if (dead.link != nullptr) dead.link->sever();
  dead.link = nullptr;
  dead.credit = 0;
  dead.controls = {};
  dead.uncommitted = {};
  if (dead.congested()) dead.unlink();
  for (operation* op : victims) {
    if (op->linked()) op->unlink();
    engine_.complete(*op, errc::peer_failed);
  }

  std::vector<match_operation*> waiting;
  posted_.for_each([&](match_operation& op) {
    if (doomed(op.key_, op.peer_)) waiting.push_back(&op);
  });
  for (match_operation* op : waiting) {
    posted_.remove(*op);
    engine_.complete(*op, errc::peer_failed);
  }
  return true;
}

}  // namespace onward::detail
