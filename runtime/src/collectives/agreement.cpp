#include "collectives/agreement.hpp"

#include <algorithm>
#include <cassert>

#include "support/encoding.hpp"

namespace onward::detail {

agreements::call::call(agreements& all, std::uint64_t context, const process_group& members,
                       vote own)
    : condition(all.table_.owner(), peer_id::any),
      queue_(all.series_[context].calls),
      own_(std::move(own)) {
  all.series_[context].members = members;
  queue_.push_back(this);
  all.advance(context);
}

agreements::call::~call() {
  settle();
  const engine::guard hold(*engine_);
  std::erase(queue_, this);
}

agreements::agreements(communicator_table& table) : table_(table) {
  notices& exchange = table.notice_exchange();
  exchange.listen(notice_kind::ballot, std::bind_front(&agreements::on_ballot, this));
  exchange.listen(notice_kind::decision,
                  [this](peer_id /*from*/, std::string_view body) { on_announcement(body); });
  table.failure_listeners.emplace_back([this](peer_id /*dead*/) {
    table_.notice_exchange().defer([this] {
      for (const auto& [context, each] : series_) advance(context);
    });
  });
}

void agreements::on_ballot(peer_id from, std::string_view body) {
  auto cast = decode<ballot>(body);
  const std::uint64_t context = cast.context;
  learn(cast.failed);
  series_[context].ballots[from] = std::move(cast);
  advance(context);
}

void agreements::on_announcement(std::string_view body) {
  auto heard = decode<announcement>(body);
  series& each = series_.at(heard.context);
  if (each.calls.empty() || heard.made.number != each.last.number + 1) return;
  adopt(each, std::move(heard.made));
  advance(heard.context);
}

void agreements::advance(std::uint64_t context) {
  series& each = series_.at(context);
  const std::span<const int> members = each.members.members();
  const auto first = std::ranges::find_if(members, [&](int rank) { return alive(peer_id{rank}); });
  if (first == members.end()) return;
  const peer_id coordinator{*first};
  if (coordinator != table_.peers().self()) return send_ballot(context, each, coordinator);
  do {
    announce(context, each);
  } while (!each.calls.empty() && try_to_decide(each));
}

void agreements::send_ballot(std::uint64_t context, series& each, peer_id coordinator) {
  const bool has_new_vote = !each.calls.empty() && each.voted_in != each.last.number + 1;
  if (!has_new_vote && each.ballot_went_to == coordinator) return;
  ballot cast{context, each.last, {}, failed_among(each.members)};
  if (!each.calls.empty()) {
    cast.next.push_back(each.calls.front()->own_);
    each.calls.front()->peer_ = coordinator;
    each.voted_in = each.last.number + 1;
  }
  each.ballot_went_to = coordinator;
  table_.notice_exchange().send(coordinator, notice_kind::ballot, encode(cast));
}

/// Gives the last decision to every member that waits for it.
void agreements::announce(std::uint64_t context, series& each) {
  std::string body;
  for (auto next = each.ballots.begin(); next != each.ballots.end();) {
    const auto& [voter, cast] = *next;
    if (cast.last.number >= each.last.number) {
      ++next;
      continue;
    }
    if (body.empty()) body = encode(announcement{context, each.last});
    table_.notice_exchange().send(voter, notice_kind::decision, body);
    next = each.ballots.erase(next);
  }
}

bool agreements::try_to_decide(series& each) {
  const decision* held = nullptr;
  for (const int member : each.members.members()) {
    const peer_id voter{member};
    if (voter == table_.peers().self() || !alive(voter)) continue;
    const auto found = each.ballots.find(voter);
    const ballot* cast = found != each.ballots.end() ? &found->second : nullptr;
    if (cast != nullptr && cast->last.number > each.last.number) {
      // All survivors hold the same: whoever held another is among the failed of this ballot.
      held = &cast->last;
    } else if (cast == nullptr || cast->next.empty()) {
      each.calls.front()->peer_ = voter;
      return false;
    }
  }
  adopt(each, held != nullptr ? *held : count_votes(each));
  return true;
}

decision agreements::count_votes(const series& each) const {
  decision made{.number = each.last.number + 1,
                .flags = {UINT32_MAX, UINT32_MAX},
                .failed = failed_among(each.members),
                .fresh_context = table_.new_context(each.members)};
  const auto count = [&made](const vote& cast) {
    made.flags.at(cast.side) &= cast.flags;
    for (const process_name& dead : made.failed) {
      made.new_failure |= std::ranges::find(cast.acknowledged, dead) == cast.acknowledged.end();
    }
  };
  count(each.calls.front()->own_);
  for (const auto& [voter, cast] : each.ballots) {
    if (alive(voter)) count(cast.next.at(0));
  }
  return made;
}

void agreements::adopt(series& each, decision made) {
  assert(made.number == each.last.number + 1 && !each.calls.empty());
  learn(made.failed);
  each.calls.front()->outcome = made;
  each.calls.pop_front();
  each.last = std::move(made);
}

void agreements::learn(const std::vector<process_name>& failed) {
  for (const process_name& name : failed) {
    if (const std::optional<peer_id> dead = table_.peers().find(name)) {
      table_.news().declare_failed(*dead, "another rank has lost it");
    }
  }
}

std::vector<process_name> agreements::failed_among(const process_group& members) const {
  std::vector<process_name> names;
  for (const peer_id dead : table_.news().failed()) {
    if (members.rank_of(index_of(dead)) == process_group::absent) continue;
    names.push_back(table_.peers().name_of(dead));
  }
  return names;
}

bool agreements::alive(peer_id peer) const noexcept {
  return !table_.owner().messages().has_failed(peer);
}

}  // namespace onward::detail
