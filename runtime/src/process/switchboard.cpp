#include "process/switchboard.hpp"

#include <fcntl.h>
#include <sys/epoll.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "support/notes.hpp"

namespace onward::detail::net {
namespace {

using namespace std::chrono_literals;

/// The head start that each address has on the next, unless it fails sooner.
constexpr auto stagger = 250ms;
constexpr int max_redials = 6;
constexpr std::ptrdiff_t max_calls_from_a_rank = 32;
constexpr std::ptrdiff_t max_strangers = 64;

/// Of two ranks, the lower chooses their connection. As the dialler it does so by sending its proof
/// on only one; as the acceptor it follows the handshake with one of these.
enum class verdict : std::uint8_t { chosen = 'y', declined = 'n' };

bool nothing_yet(ssize_t count) noexcept { return count < 0 && errno == EAGAIN; }

listeners listeners_for(const job_map& job, bool between_jobs) {
  if (between_jobs) return {true, true};
  const auto neighbours = std::ranges::count(job.host_of, job.host_of[job.rank]);
  return {neighbours != job.size, neighbours == job.size || neighbours > 1};
}

}  // namespace

switchboard::switchboard(directory& peers, service purpose)
    : peers_(peers),
      map_(peers.job()),
      purpose_(purpose),
      limit_(silence_limit()),
      events_(::epoll_create1(EPOLL_CLOEXEC)),
      listeners_(listeners_for(map_, between_jobs())),
      addresses_(encode(listeners_.places)) {
  if (!events_) throw_system_failure("cannot make an epoll set");
  spare_.reset(::fcntl(events_.get(), F_DUPFD_CLOEXEC, 0));
  for (const unique_fd& listener : listeners_.sockets) {
    if (!watch(EPOLL_CTL_ADD, listener.get(), EPOLLIN, next_id_++)) {
      throw_system_failure("cannot watch a listening socket");
    }
  }
  if (!watch(EPOLL_CTL_ADD, alarm_.descriptor(), EPOLLIN, next_id_++)) {
    throw_system_failure("cannot watch a timer");
  }
}

bool switchboard::watch(int operation, int fd, std::uint32_t events, std::uint64_t id) noexcept {
  epoll_event event{events, {.u64 = id}};
  return ::epoll_ctl(events_.get(), operation, fd, &event) == 0;
}

bool switchboard::remote(peer_id peer) const noexcept { return !peers_.on_this_host(peer); }

const job_secret& switchboard::secret_of(peer_id acceptor) const noexcept {
  return between_jobs() ? peers_.visitor_secret(acceptor) : map_.secret;
}

// By name, as the two may number each other in any way.
bool switchboard::chooses_with(peer_id peer) const noexcept {
  return peers_.name_of(peers_.self()) < peers_.name_of(peer);
}

std::optional<peer_id> switchboard::identify(const handshake& proof) {
  const process_name own = peers_.name_of(peers_.self());
  const process_name name{between_jobs() ? proof.dialler_job() : own.job, proof.peer()};
  if (name == own || between_jobs() == (name.job == own.job)) return std::nullopt;
  return between_jobs() ? peers_.add(name) : peers_.find(name);
}

void switchboard::dial(peer_id peer, std::string_view addresses) {
  if (connected_.contains(peer) || dials_.contains(peer)) return;

  const std::vector<endpoint> places = decode(addresses).value_or(std::vector<endpoint>{});
  const bool near =
      between_jobs() ? all_on_this_host(places, listeners_.interfaces) : !remote(peer);
  const std::vector<endpoint> found = worth_calling(places, near, listeners_.interfaces);

  std::vector<candidate>& candidates = dials_[peer];
  const auto now = clock::now();
  for (const endpoint& where : found) {
    candidates.push_back({where, now + std::ssize(candidates) * stagger});
  }
  if (!candidates.empty()) place(peer, 0);
  alarm_.set(now);
}

bool switchboard::poll(client& owner) {
  epoll_event events[32];
  const int count = ::epoll_wait(events_.get(), events, std::size(events), 0);
  if (count <= 0) return false;

  reported_ = false;
  for (const epoll_event& event : std::span(events, count)) {
    const std::uint64_t id = event.data.u64;
    if (id < listeners_.sockets.size()) {
      answer(listeners_.sockets[id].get(), owner);
    } else if (const auto at = calls_.find(id); at != calls_.end()) {
      advance(at, owner);
    }
  }
  run_deadlines(owner);
  return reported_;
}

bool switchboard::answering() const noexcept {
  return std::ranges::any_of(calls_, [](const auto& one) {
    return one.second.candidate == inbound && !one.second.stranger();
  });
}

std::string switchboard::progress_of(peer_id peer) const {
  const auto found = dials_.find(peer);
  if (found == dials_.end()) return {};
  std::string text;
  for (const candidate& one : found->second) {
    text += (text.empty() ? "" : "; ") + one.where.text() + ": " + one.outcome;
  }
  return text.empty() ? "it published no usable address" : text;
}

// Takes a few callers at a time, so that a flood of them cannot hold up the job.
void switchboard::answer(int listener, client& owner) {
  for (int turn = 0; turn < 8; ++turn) {
    unique_fd socket = accept_from(listener);
    if (!socket) {
      if (errno != EMFILE && errno != ENFILE) return;
      if (!drop_oldest_stranger()) return refuse_for_lack_of_descriptors(listener);
      continue;
    }
    // Every rank may be silent at once, between its connect and its next poll.
    if (std::ranges::count_if(calls_, [](const auto& one) { return one.second.stranger(); }) >=
        max_strangers + map_.size) {
      drop_oldest_stranger();
    }
    if (!watch(EPOLL_CTL_ADD, socket.get(), EPOLLIN, next_id_)) continue;
    call taken{std::move(socket), handshake::accept(secret_of(peers_.self()), purpose_, map_.rank),
               inbound, call::stage::proving, clock::now()};
    advance(calls_.emplace(next_id_++, std::move(taken)).first, owner);
  }
}

// A caller that was left in the queue would wait for ever, and keep the listener readable.
void switchboard::refuse_for_lack_of_descriptors(int listener) {
  const std::string cause = describe_error(errno);
  spare_.reset();
  const bool refused = static_cast<bool>(accept_from(listener));
  spare_.reset(::fcntl(events_.get(), F_DUPFD_CLOEXEC, 0));
  if (refused && !std::exchange(noted_limit_, true)) note("cannot accept a connection: " + cause);
}

bool switchboard::drop_oldest_stranger() {
  const auto oldest =
      std::ranges::find_if(calls_, [](const auto& one) { return one.second.stranger(); });
  if (oldest == calls_.end()) return false;
  drop(oldest);
  return true;
}

void switchboard::place(peer_id peer, std::size_t index) {
  candidate& target = dials_[peer][index];
  target.due = never;
  unique_fd socket = start_connect(target.where);
  while (!socket && errno == EMFILE && drop_oldest_stranger()) socket = start_connect(target.where);
  if (!socket || !watch(EPOLL_CTL_ADD, socket.get(), EPOLLOUT, next_id_)) {
    target.outcome = describe_error(errno);
    return give_up(peer, target);
  }
  if (remote(peer)) keep_alive(socket.get(), limit_);
  // The kernel keeps this deadline, so it holds however seldom this rank polls.
  limit_unacknowledged(socket.get(), limit_);
  target.outcome = "connecting";
  const handshake proof = handshake::dial(secret_of(peer), purpose_, map_.rank,
                                          static_cast<int>(peers_.name_of(peer).rank),
                                          peers_.name_of(peers_.self()).job);
  calls_.emplace(next_id_++, call{std::move(socket), proof, index, call::stage::connecting,
                                  clock::now(), peer});
}

void switchboard::advance(call_ref at, client& owner) {
  switch (at->second.step) {
    case call::stage::connecting:
      return finish_connecting(at);
    case call::stage::proving:
      return read_handshake(at, owner);
    case call::stage::awaiting_verdict:
      return read_verdict(at, owner);
  }
}

void switchboard::finish_connecting(call_ref at) {
  call& mine = at->second;
  int code = 0;
  socklen_t length = sizeof code;
  ::getsockopt(mine.socket.get(), SOL_SOCKET, SO_ERROR, &code, &length);
  if (code == ECONNRESET || code == EPIPE) return hung_up(at);
  if (code != 0) return end_call(at, describe_error(code));

  mine.step = call::stage::proving;
  dials_[mine.peer][mine.candidate].outcome = "connected, but the rank has not answered";
  watch(EPOLL_CTL_MOD, mine.socket.get(), EPOLLIN, at->first);
  speak(at);
}

void switchboard::read_handshake(call_ref at, client& owner) {
  call& mine = at->second;
  const bool was_stranger = mine.stranger();
  const std::span<std::byte> room = mine.proof.input();
  const ssize_t count = ::recv(mine.socket.get(), room.data(), room.size(), 0);
  if (nothing_yet(count)) return;
  if (count < 0 && errno != ECONNRESET) return end_call(at, describe_error(errno));
  if (count <= 0) return hung_up(at);

  const handshake::progress progress = mine.proof.received(static_cast<std::size_t>(count));
  if (progress == handshake::progress::rejected) return end_call(at, "not a rank of this job");
  if (progress == handshake::progress::proven) return settle(at, owner);

  if (was_stranger && !mine.stranger()) {
    // From here on it has no deadline, as its rank may be stopped; so the number is bounded.
    const peer_id peer = mine.peer = identify(mine.proof).value_or(peer_id::any);
    const auto same_caller = [&](const auto& one) {
      return one.second.proof.introduced() && one.second.peer == peer;
    };
    if (peer == peer_id::any ||
        std::ranges::count_if(calls_, same_caller) > max_calls_from_a_rank) {
      drop(at);
      return;
    }
    if (remote(peer)) keep_alive(mine.socket.get(), limit_);
    limit_unacknowledged(mine.socket.get(), limit_);
  }
  speak(at);
}

void switchboard::settle(call_ref at, client& owner) {
  call& mine = at->second;
  const peer_id peer = mine.peer;
  if (!speak(at)) return;

  if (mine.candidate != inbound && !chooses_with(peer)) {
    mine.step = call::stage::awaiting_verdict;
    return;
  }
  bool keep = !connected_.contains(peer);
  if (mine.candidate == inbound && chooses_with(peer)) {
    const verdict word = keep ? verdict::chosen : verdict::declined;
    keep = ::send(mine.socket.get(), &word, 1, MSG_NOSIGNAL) == 1 && keep;
  }
  if (keep) return hand_over(at, owner);
  drop(at);
}

void switchboard::read_verdict(call_ref at, client& owner) {
  verdict word{};
  const ssize_t count = ::recv(at->second.socket.get(), &word, 1, 0);
  if (nothing_yet(count)) return;
  if (count <= 0) return hung_up(at);
  if (word == verdict::chosen) return hand_over(at, owner);

  // The connection that the peer chose should arrive any moment, and end this dial.
  const candidate& target = dials_[at->second.peer][at->second.candidate];
  end_call(at, "the rank chose a connection that never arrived",
           target.retries < limit_.count() ? 1s : 0s);
}

// A fresh socket always has room for a handshake, so a short send means that it is dead.
bool switchboard::speak(call_ref at) {
  const std::span<const std::byte> message = at->second.proof.output();
  if (message.empty() || ::send(at->second.socket.get(), message.data(), message.size(),
                                MSG_NOSIGNAL) == std::ssize(message)) {
    return true;
  }
  hung_up(at);
  return false;
}

void switchboard::hand_over(call_ref at, client& owner) {
  const peer_id peer = at->second.peer;
  unique_fd socket = std::move(at->second.socket);
  watch(EPOLL_CTL_DEL, socket.get(), 0, 0);
  limit_unacknowledged(socket.get(), 0s);
  calls_.erase(at);

  for (auto other = calls_.begin(); other != calls_.end();) {
    const bool rival = other->second.candidate != inbound && other->second.peer == peer;
    other = rival ? drop(other) : std::next(other);
  }
  dials_.erase(peer);
  connected_.insert(peer);
  reported_ = true;
  owner.on_connected(peer, std::move(socket));
}

switchboard::call_ref switchboard::drop(call_ref at) {
  // Closing alone would leave it in the set while a forked child has a copy.
  watch(EPOLL_CTL_DEL, at->second.socket.get(), 0, 0);
  return calls_.erase(at);
}

// The peer may have taken this rank for a stranger, because it was slow to speak. So try again.
void switchboard::hung_up(call_ref at) {
  const call& mine = at->second;
  clock::duration pause{};
  if (mine.candidate != inbound) {
    int& retries = dials_[mine.peer][mine.candidate].retries;
    if (clock::now() - mine.began >= limit_) retries = 0;
    if (retries < max_redials) pause = 25ms * (1 << retries);
  }
  end_call(at, "closed by the other end, which is not this rank or cannot take it", pause);
}

void switchboard::end_call(call_ref at, std::string outcome, clock::duration retry_after) {
  const peer_id peer = at->second.peer;
  const std::size_t index = at->second.candidate;
  drop(at);
  if (index == inbound) return;

  candidate& target = dials_[peer][index];
  target.outcome = std::move(outcome);
  if (retry_after == clock::duration{}) return give_up(peer, target);
  ++target.retries;
  target.due = clock::now() + retry_after;
}

void switchboard::give_up(peer_id peer, candidate& failed) {
  failed.given_up = true;
  candidate& next = *std::ranges::min_element(dials_[peer], {}, &candidate::due);
  if (next.due != never) next.due = clock::now();
}

void switchboard::run_deadlines(client& owner) {
  const auto now = clock::now();
  std::vector<peer_id> unreachable;
  for (auto& [peer, candidates] : dials_) {
    for (std::size_t index = 0; index < candidates.size(); ++index) {
      if (candidates[index].due <= now) place(peer, index);
    }
    if (std::ranges::all_of(candidates, &candidate::given_up)) unreachable.push_back(peer);
  }
  for (const peer_id peer : unreachable) {
    const std::string where = between_jobs() ? "it" : map_.host_names[peers_.host_of(peer)];
    const std::string cause = "no TCP connection to " + where + " (" + progress_of(peer) + ")" +
                              (remote(peer) ? "; if the rank is alive, check firewalls, or choose "
                                              "a network with ONWARD_TCP_INTERFACES"
                                            : "");
    dials_.erase(peer);
    reported_ = true;
    owner.on_unreachable(peer, cause);
  }

  clock::time_point next = never;
  for (auto at = calls_.begin(); at != calls_.end();) {
    const auto deadline = at->second.stranger() ? at->second.began + limit_ : never;
    if (deadline > now) next = std::min(next, deadline);
    at = deadline > now ? std::next(at) : drop(at);
  }
  for (const auto& [peer, candidates] : dials_) {
    for (const candidate& one : candidates) next = std::min(next, one.due);
    if (std::ranges::all_of(candidates, &candidate::given_up)) next = now;  // Just dialled.
  }
  alarm_.set(next);
}

}  // namespace onward::detail::net
