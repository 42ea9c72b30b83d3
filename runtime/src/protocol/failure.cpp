// Peers that have failed, and contexts that are closed.

#include <cassert>
#include <vector>

#include <onward/recovery.hpp>

#include "engine/access.hpp"
#include "engine/engine.hpp"
#include "protocol/protocol.hpp"
#include "support/failures.hpp"

namespace onward::detail {

void protocol::on_failure(peer_id from, std::string_view cause) noexcept { fail_peer(from, cause); }

bool protocol::has_failed(peer_id id) const noexcept {
  const peer_state* known = id != peer_id::any ? peers_.find(id) : nullptr;
  return known != nullptr && known->failed();
}

const closure* protocol::closure_of(std::uint64_t context) const noexcept {
  const auto found = closures_.find(context);
  return found != closures_.end() ? &found->second : nullptr;
}

bool protocol::is_closed(std::uint64_t context) const noexcept {
  const closure* closed = closure_of(context);
  return closed != nullptr && !closed->wildcards_only;
}

void protocol::fail_peer(peer_id id, std::string_view cause) noexcept {
  assert(id != directory_.self());
  peer_state* known = peers_.find(id);
  peer_state& dead = known != nullptr ? *known : peers_.add(id);
  if (!dead.failure.empty()) return;
  dead.failure = cause.empty() ? "the connection was lost" : cause;
  careful_ = true;

  std::vector<operation*> victims;
  for_each_under_way([&](operation& op) {
    if (access::other_side(op) == id) victims.push_back(&op);
  });
  // First, so that the transport still knows which memory the peer may have been writing.
  if (dead.link != nullptr) dead.link->sever();
  transfers_.for_each([&](const transfer& entry) {
    if (entry.peer != id) return;
    if (entry.token) dead.link->conceal(entry.id, *entry.token);
    transfers_.close(transfers_.at(transfer_table::slot_of(entry.id)));
  });
  dead.link = nullptr;
  dead.credit = 0;
  dead.controls = {};
  dead.uncommitted = {};
  if (dead.congested()) dead.unlink();
  for (operation* op : victims) {
    if (op->linked()) op->unlink();
    engine_.complete(*op, errc::peer_failed);
  }
  fail_doomed_receives();
  if (on_peer_failure) on_peer_failure(id);
}

void protocol::close_contexts(
    std::span<const std::pair<std::uint64_t, closure>> contexts) noexcept {
  if (contexts.empty()) return;
  careful_ = true;
  for (const auto& [context, how] : contexts) closures_[context] = how;
  fail_doomed_receives();

  // A transfer that has its match runs to its end, as both of its ranks are alive.
  std::vector<send_operation*> sends;
  for_each_under_way([&](operation& op) {
    if (access::kind(op) == operation_kind::send)
      sends.push_back(static_cast<send_operation*>(&op));
  });
  for (send_operation* op : sends) {
    if (is_closed(op->key_.context)) withdraw(*op);
  }

  std::vector<arrival*> unwanted;
  for (arrival& message : unmatched_.in_order()) {
    if (is_for_nobody(message)) unwanted.push_back(&message);
  }
  for (arrival* message : unwanted) {
    unmatched_.remove(*message);
    free_credit(peer(message->peer), message->size);
    message->destroy();
  }
}

void protocol::reopen_wildcards(std::uint64_t context) noexcept {
  if (is_closed(context) || closures_.erase(context) == 0) return;
  posted_.for_each([&](match_operation& op) {
    if (op.key_.context == context) engine::begin(op);
  });
}

bool protocol::interrupts(const match_operation& op) const noexcept {
  const closure* closed = op.outlasts_failures_ ? closure_of(op.key_.context) : nullptr;
  return closed != nullptr && closed->wildcards_only;
}

/// A message whose sender awaits an answer stays, until that sender learns too and retracts it.
bool protocol::is_for_nobody(const incoming& message) const noexcept {
  return message.eager && message.level != completion::matched && is_closed(message.key.context);
}

/// Why an operation can no longer meet its other side, if it cannot. `other` becomes the peer to
/// blame.
errc protocol::doom_of(std::uint64_t context, peer_id& other) const noexcept {
  const closure* closed = closure_of(context);
  if (closed == nullptr || (closed->wildcards_only && other != peer_id::any)) {
    return has_failed(other) ? errc::peer_failed : errc{};
  }
  other = closed->culprit;
  return closed->failure;
}

void protocol::fail_doomed_receives() noexcept {
  std::vector<std::pair<match_operation*, errc>> doomed;
  posted_.for_each([&](match_operation& op) {
    if (interrupts(op)) return engine_.interrupt(op);
    if (const errc doom = doom_of(op.key_.context, op.peer_); doom != errc{}) {
      doomed.emplace_back(&op, doom);
    }
  });
  for (const auto& [op, doom] : doomed) {
    posted_.remove(*op);
    engine_.complete(*op, doom);
  }
}

void outlast_failures(receive_operation& op) noexcept { access::outlast_failures(op); }

bool is_interrupted(const operation& op) noexcept { return access::is_interrupted(op); }

error protocol::explain(errc failure, const char* operation, int rank, peer_id culprit) {
  if (failure != errc::peer_failed) return plain_error(failure, operation, rank);
  const engine::guard hold(engine_);
  assert(has_failed(culprit));
  return {failure, operation, rank,
          directory_.describe(culprit) + " has failed: " + peers_.find(culprit)->failure};
}

}  // namespace onward::detail
