#include "protocol/notices.hpp"

#include <algorithm>
#include <exception>
#include <set>

#include "engine/access.hpp"
#include "protocol/context.hpp"

namespace onward::detail {
namespace {

constexpr call_site notice_site{"a notice"};

}  // namespace

notices::outgoing::outgoing(engine& owner, peer_id to, notice_kind kind, std::string text)
    : body(std::move(text)),
      sending({&owner, {notice_context, 0, static_cast<int>(kind)}, 0, to},
              {body.data(), body.size()}, completion::committed, notice_site) {}

notices::incoming_notice::incoming_notice(claimed_message message, std::size_t size)
    : body(size, '\0'), receiving(std::move(message), {body.data(), size}, notice_site) {}

notices::notices(message_engine& owner) : engine_(owner) {
  busy_ = false;
  engine_.messages().on_notice = [this] { busy_ = true; };
  engine_.add_source(*this);
}

notices::~notices() {
  const engine::guard hold(engine_);
  protocol& messages = engine_.messages();
  messages.on_notice = nullptr;
  engine_.remove_source(*this);
  const auto give_up = [&](const auto& op) {
    if (!op.done()) messages.fail_peer(access::peer(op), "this process is leaving");
  };
  for (const outgoing& each : outgoing_) give_up(each.sending);
  for (const incoming_notice& each : incoming_) give_up(each.receiving);
}

void notices::listen(notice_kind kind, handler handle) {
  handlers_[static_cast<std::size_t>(kind)] = std::move(handle);
}

void notices::send(peer_id to, notice_kind kind, std::string body) {
  outgoing_.emplace_back(engine_, to, kind, std::move(body)).sending.start();
  busy_ = true;
}

void notices::defer(std::function<void()> work) {
  deferred_.push_back(std::move(work));
  busy_ = true;
}

bool notices::poll() noexcept {
  if (!busy_) return false;
  bool moved = false;
  for (;; moved = true) {
    collect();
    if (!deferred_.empty()) {
      deferred_.front()();
      deferred_.pop_front();
    } else if (const auto next = next_in_turn(); next != incoming_.end()) {
      handle(*next);
      incoming_.erase(next);
    } else {
      break;
    }
  }
  outgoing_.remove_if([](const outgoing& each) { return each.sending.done(); });
  busy_ = !incoming_.empty() || !outgoing_.empty();
  return moved;
}

void notices::collect() {
  for (;;) {
    probe_operation next({&engine_, {notice_context, any_source, any_tag}, 0, peer_id::any},
                         probe_mode::claim, notice_site);
    if (!engine_.messages().try_probe(next)) return;
    incoming_.emplace_back(next.take(), next.result().size).receiving.start();
  }
}

/// A peer that stops in the middle of a long notice must not hold up the news of its own death.
std::list<notices::incoming_notice>::iterator notices::next_in_turn() {
  std::set<peer_id> unfinished;
  return std::ranges::find_if(incoming_, [&](const incoming_notice& each) {
    const peer_id from = access::peer(each.receiving);
    if (!each.receiving.done()) unfinished.insert(from);
    return !unfinished.contains(from);
  });
}

void notices::handle(const incoming_notice& notice) {
  const peer_id from = access::peer(notice.receiving);
  if (notice.receiving.failed() || engine_.messages().has_failed(from)) return;
  try {
    handlers_.at(notice.receiving.result().tag)(from, notice.body);
  } catch (const std::exception&) {
    engine_.messages().reject_frame(from);
  }
}

}  // namespace onward::detail
