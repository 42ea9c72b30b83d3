// How a rail makes connections, and how it tells a dead path from a peer that is not running.
//
// Silence alone proves nothing, so the two ranks take turns to call each other through another
// transport, each from its own retry timer. A call thus shows that the peer has looked for requests
// since this side last made one. After a few such rounds, the path is at fault. A rail whose
// other connections are opening may be dropping requests for lack of room, so it sits a round out.

#include <sodium/utils.h>

#include <algorithm>

#include <fmt/format.h>

#include "rail.hpp"

namespace onward::detail::verbs {
namespace {

constexpr duration first_call = std::chrono::seconds(1);
constexpr unsigned most_strikes = 4;
/// For a connection that carries no frames, whose silence no call can explain.
constexpr unsigned most_idle_requests = 16;
constexpr duration access_patience = std::chrono::seconds(10);
constexpr duration unanswered_note = std::chrono::seconds(60);

bool same_secret(const job_secret& a, const job_secret& b) noexcept {
  return ::sodium_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace

connection& rail::connect(int peer) {
  if (connection* known = by_rank_[peer]) return *known;
  connection& fresh = create(peer, false);
  request(fresh);
  return fresh;
}

/// A request that was `heard` shows that its route is worth another try.
connection& rail::create(int peer, bool heard) {
  const leg* way = map_.find(peer, &leg::own, nth_);
  if (way == nullptr) throw unusable(fmt::format("rank {} has no port on this rail", peer));
  connection& fresh = connections_.emplace_back(context_, peer, way->remote, way->route);
  by_rank_[peer] = &fresh;
  if (heard) dead_routes_.erase(fresh.describe_route());
  // On a rail that has never reached anybody, a window's origin would wait for each rank in turn.
  if (outwaited_ && context_.openings == 0 && !fresh.to_self()) fresh.turn_accesses_away();
  try {
    if (!hindrance_.empty()) throw unusable(hindrance_);
    const auto known = dead_routes_.find(fresh.describe_route());
    if (known != dead_routes_.end()) throw unusable(known->second);
    fresh.book();
  } catch (const unusable& failure) {
    fresh.fail(failure.what());
  }
  const duration now = device_.settings().clock();
  attempts_.push_back({&fresh, now, now + first_retry, context_.openings});
  return fresh;
}

void rail::request(connection& to) noexcept {
  try {
    if (to.state() < connection::phase::open) connector_->request(to);
  } catch (const unusable& failure) {
    to.fail(failure.what());
  }
}

connection* rail::admit(const offer& theirs) noexcept {
  if (context_.leaving || !same_secret(theirs.secret, context_.password) ||
      theirs.target != context_.rank || theirs.source < 0 ||
      theirs.source >= std::ssize(by_rank_) || theirs.source == context_.rank) {
    return nullptr;
  }
  try {
    return by_rank_[theirs.source] != nullptr ? by_rank_[theirs.source]
                                              : &create(theirs.source, true);
  } catch (const std::runtime_error&) {
    return nullptr;  // The launcher is gone, and takes the job with it.
  }
}

/// Returns whether the sink was called, or an access ended.
bool rail::repeat_requests(duration now) noexcept {
  std::erase_if(attempts_,
                [](const attempt& each) { return each.to->state() >= connection::phase::open; });
  bool any = false;
  // The sink may add attempts.
  for (std::size_t i = 0, count = attempts_.size(); i < count; ++i) {
    attempt each = attempts_[i];
    if (now < each.next || each.to->to_self()) continue;
    const duration waited = now - each.began;
    each.next = now + std::min(waited, longest_retry);
    request(*each.to);
    each.requests = each.openings == context_.openings ? each.requests + 1 : 0;
    any |= on_silence(each, waited);
    attempts_[i] = each;
  }
  return any;
}

bool rail::on_silence(attempt& unanswered, duration waited) noexcept {
  connection& to = *unanswered.to;
  const bool crowded = std::exchange(unanswered.openings, context_.openings) != context_.openings;
  if (!crowded && to.take_sign_of_life()) {
    ++unanswered.strikes;
    unanswered.call_due = true;
  }
  // After a greeting, the adapter itself finds out.
  if (unanswered.strikes >= most_strikes && !to.greeted()) {
    const std::string cause = fmt::format(
        "a rank that is running does not answer, so the path drops packets; {}", path_cure);
    dead_routes_.emplace(to.describe_route(), cause);
    to.fail(cause);
  }
  if (waited >= unanswered_note && port_down_) to.fail("the port is down");
  if (to.state() >= connection::phase::open) return false;

  const bool doubtful = waited >= first_call || unanswered.strikes != 0 || !dead_routes_.empty();
  bool any = false;
  if (doubtful && !crowded && unanswered.call_due &&
      context_.sink->on_silence(peer_id{to.peer()}, to)) {
    unanswered.call_due = false;
    any = true;
  }
  if (waited >= access_patience) {
    any |= to.turn_accesses_away();
    outwaited_ = true;
  }
  if (to.reliance() != connection::use::frames) {
    if (unanswered.requests >= most_idle_requests && !to.greeted()) to.fail("nobody answered");
    return any;
  }
  if (waited >= unanswered_note && !std::exchange(noted_silence_, true)) {
    device_.settings().note(
        fmt::format("rank {} has not answered for a minute ({}). Unless it is computing or "
                    "stopped, that path drops packets: allow tcp in ONWARD_TRANSPORTS, or {}.",
                    to.peer(), to.describe_route(), path_cure));
  }
  return any;
}

}  // namespace onward::detail::verbs
