#include "check/messages.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace onward::detail::check {

message_matcher::channel_key message_matcher::message::key() const noexcept {
  if (terms.role == message_role::receive) return {terms.context, own.rank, terms.peer, terms.tag};
  return {terms.context, terms.peer, own.rank, terms.tag};
}

void message_matcher::start(int rank, const message_start& started) {
  const std::uint64_t operation = started.when.operation;
  std::shared_ptr<message>& entry = open_[{rank, operation}];
  if (entry) {
    entry->terms = started;
    return;
  }
  entry = std::make_shared<message>();
  entry->own = replay_.start(rank, started.when);
  entry->terms = started;
  if (started.role == message_role::standard_send) entry->kind = dependency::kind_t::standard_send;
  if (started.role == message_role::receive) {
    open_receives_[{entry->key(), operation}] = entry.get();
  } else {
    channels_[entry->key()].sends[operation] = entry;
  }
  ++held_;
}

bool message_matcher::complete(int rank, const completion& end) {
  const std::uint64_t operation = end.when.operation;
  const auto found = open_.extract({rank, operation});
  if (!found) return false;
  const std::shared_ptr<message>& done = found.mapped();
  const bool withdrawn = end.how == outcome::withdrawn;
  done->end = end.how;
  held_ -= withdrawn ? 1 : 0;
  if (done->terms.role != message_role::buffered_send) replay_.wait(rank, end, done);

  if (done->terms.role == message_role::receive) {
    open_receives_.erase({done->key(), operation});
    done->terms.peer = end.peer;
    done->terms.tag = end.tag;
    if (!withdrawn) channels_[done->key()].receives[operation] = done;
  } else if (withdrawn) {
    channels_[done->key()].sends.erase(operation);
  }
  pair_up(done->key());
  for (const channel_key& key : std::exchange(done->holds_up, {})) pair_up(key);
  return true;
}

message_matcher::message* message_matcher::open_receive_before(const channel_key& key,
                                                               std::uint64_t operation) const {
  const auto& [context, receiver, sender, tag] = key;
  for (const int from : {sender, any_source}) {
    for (const int with : {tag, any_tag}) {
      const channel_key wanted{context, receiver, from, with};
      const auto oldest = open_receives_.lower_bound({wanted, 0});
      if (oldest != open_receives_.end() && oldest->first < std::pair(wanted, operation)) {
        return oldest->second;
      }
    }
  }
  return nullptr;
}

void message_matcher::pair_up(const channel_key& key) {
  const auto found = channels_.find(key);
  if (found == channels_.end()) return;
  auto& [sends, receives] = found->second;
  while (!sends.empty() && !receives.empty() && sends.begin()->second->end) {
    if (message* rival = open_receive_before(key, receives.begin()->first)) {
      rival->holds_up.insert(key);
      break;
    }
    compare(*sends.begin()->second, *receives.begin()->second);
    sends.erase(sends.begin());
    receives.erase(receives.begin());
    held_ -= 2;
  }
  if (sends.empty() && receives.empty()) channels_.erase(found);
}

void message_matcher::compare(message& send, message& receive) {
  send.known = receive.known = true;
  send.unclear = receive.unclear = send.end == outcome::unclear || receive.end == outcome::unclear;
  send.starts = {receive.own};
  receive.starts = {send.own};
  if (send.unclear) return;

  const int from = send.own.rank;
  const int to = receive.own.rank;
  const signature& sent = send.terms.data;
  const signature& room = receive.terms.data;
  const bool same = agree(names_.pattern_of(from, sent), names_.pattern_of(to, room),
                          std::min(sent.bytes, room.bytes));
  if (same && sent.bytes <= room.bytes) return;
  out_.report({same ? mistake::message_length : mistake::message_types,
               {{from, names_.site_of(from, send.terms.when.at),
                 fmt::format("sends {} with tag {}", names_.name(from, sent), send.terms.tag)},
                {to, names_.site_of(to, receive.terms.when.at),
                 fmt::format("expects {}", names_.name(to, room))}}});
}

void message_matcher::conclude() {
  for (const auto& [key, left] : channels_) {
    // What an operation that never completed did is unknown, and its request has been reported.
    const auto is_open = [](const auto& entry) { return !entry.second->end; };
    if (std::ranges::any_of(left.sends, is_open) || open_receive_before(key, UINT64_MAX)) continue;
    for (const auto& [operation, send] : left.sends) {
      const int from = send->own.rank;
      const message_start& terms = send->terms;
      out_.report({mistake::lost_message,
                   {{from, names_.site_of(from, terms.when.at),
                     fmt::format("sends {} to rank {} with tag {}", names_.name(from, terms.data),
                                 terms.peer, terms.tag)}}});
    }
  }
}

}  // namespace onward::detail::check
