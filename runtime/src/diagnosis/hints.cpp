#include "diagnosis/hints.hpp"

#include <algorithm>
#include <set>

#include "diagnosis/wording.hpp"
#include "protocol/context.hpp"

namespace onward::detail::diagnosis {
namespace {

/// An operation that a stuck rank waits for, itself or as a step of something larger.
struct hindrance {
  const snapshot& rank;
  const pending_operation& op;
};
using hindrances = std::vector<hindrance>;

hindrances hindrances_of(const survey& still, std::span<const int> stuck) {
  hindrances found;
  for (const int number : stuck) {
    const snapshot& rank = still.at(number);
    for (const blocked_thread& thread : rank.threads) {
      for (const pending_operation* op : obstacles(rank, thread)) found.push_back({rank, *op});
    }
  }
  return found;
}

bool wants_a_message(const pending_operation& op) {
  return (op.kind == operation_kind::receive || op.kind == operation_kind::probe) &&
         !has_internal_tags(op.message.context);
}

/// Explains a message that differs from what is wanted in just one of tag, communicator and source.
std::string explain_miss(const snapshot& rank, const envelope& wanted, const envelope& held) {
  const bool source = wanted.peer == any_source || wanted.peer == held.peer;
  const bool tag = wanted.tag == any_tag || wanted.tag == held.tag;
  const bool context = wanted.context == held.context;
  if (has_internal_tags(held.context) || int{source} + int{tag} + int{context} != 2) return {};

  std::string text = name_rank(rank.rank) + " waits for " + name_tag(wanted.tag) + " from " +
                     name_peer(rank, wanted.peer);
  if (!context) text += " on " + name_communicator(rank, wanted.context);
  text += ", and holds an unreceived message from " +
          (wanted.peer == held.peer ? "it" : name_peer(rank, held.peer)) + " with " +
          name_tag(held.tag);
  if (!context) text += " on " + name_communicator(rank, held.context);
  return text + '.';
}

std::string near_miss(const hindrances& waits) {
  std::string first;
  std::set<int> ranks;
  for (const auto& [rank, op] : waits) {
    if (!wants_a_message(op) || ranks.contains(rank.rank)) continue;
    for (const envelope& held : rank.unmatched) {
      std::string text = explain_miss(rank, op.message, held);
      if (text.empty()) continue;
      if (first.empty()) first = std::move(text);
      ranks.insert(rank.rank);
      break;
    }
  }
  if (first.empty()) return {};
  ranks.erase(ranks.begin());
  if (!ranks.empty()) first += " There is a near miss on " + name_ranks(ranks) + " too.";
  return "A near miss: " + first;
}

/// Names one collective across ranks: its communicator, and its place in the order.
using collective_id = std::pair<std::uint64_t, std::uint64_t>;

collective_id id_of(const collective_call& call) { return {call.context, call.sequence}; }

struct participant {
  const snapshot* rank;
  const collective_call* call;
};
using attendance = std::map<collective_id, std::vector<participant>>;

attendance attendance_of(const survey& still) {
  attendance all;
  for (const auto& [number, rank] : still) {
    for (const collective_call& call : rank.collectives) {
      // Each rank has a self communicator of its own, under the same context.
      if (communicator_context(call.context) == self_context) continue;
      all[id_of(call)].push_back({&rank, &call});
    }
  }
  return all;
}

/// "rank 0 called X, but ranks 1-3 called Y", or nothing if `key` is the same for all.
std::string contrast(const std::vector<participant>& present, auto key, auto phrase) {
  constexpr std::size_t max_parties = 4;
  std::map<decltype(key(*present.front().call)), std::size_t> party_of;
  std::vector<std::pair<const collective_call*, std::set<int>>> parties;
  for (const participant& p : present) {
    const auto [party, fresh] = party_of.try_emplace(key(*p.call), parties.size());
    if (fresh) parties.push_back({p.call, {}});
    parties[party->second].second.insert(p.rank->rank);
  }
  if (parties.size() == 1) return {};

  std::string text;
  for (std::size_t i = 0; i < std::min(parties.size(), max_parties); ++i) {
    text += i == 0 ? "" : i == 1 ? ", but " : ", and ";
    text += name_ranks(parties[i].second) + " called " + phrase(*parties[i].first);
  }
  return text + (parties.size() > max_parties ? ", and so on." : ".");
}

bool is_named_by_line(const collective_call& c) { return c.call.find(':') != std::string::npos; }

/// "MPI_Bcast" as it is, but "broadcast at main.cpp:12".
std::string name_call(const collective_call& c) {
  if (!is_named_by_line(c)) return c.call;
  return (is_private(c.context) ? "the function" : c.name) + " at " + c.call;
}

std::string explain_disagreement(const std::vector<participant>& present) {
  using call = const collective_call&;
  const auto& [rank, first] = present.front();
  if (is_private(first->context)) {
    // Different calls may be made of the same collective, as a fence and a close are of a barrier.
    const auto terms = [](call c) {
      return std::tuple(is_named_by_line(c) ? "" : c.call, c.name, c.root, c.size);
    };
    const std::string text = contrast(present, terms, name_call);
    if (text.empty()) return {};
    return "Different collectives: on " + name_communicator(*rank, first->context) + ", " + text;
  }
  const std::string which = "as " + name_collective(*rank, *first) + ", ";

  const auto name = [](call c) { return c.name; };
  if (const std::string text = contrast(present, name, name_call); !text.empty()) {
    return "Different collectives: " + which + text;
  }
  const auto root = [](call c) { return c.root; };
  const auto with_root = [](call c) {
    return name_call(c) + " with root " + std::to_string(c.root);
  };
  if (const std::string text = contrast(present, root, with_root); !text.empty()) {
    return "Different roots: " + which + text;
  }
  const auto size = [](call c) { return c.size; };
  const auto with_size = [](call c) { return name_call(c) + " with " + counted(c.size, "byte"); };
  const std::string text = contrast(present, size, with_size);
  return text.empty() ? text : "Different sizes: " + which + text;
}

/// The earliest one, since all later collectives on that communicator may be out of step.
std::string disagreement(const attendance& all) {
  for (const auto& [id, present] : all) {
    if (std::string text = explain_disagreement(present); !text.empty()) return text;
  }
  return {};
}

/// Follows a stuck collective's steps to the ranks that have not started it.
std::string absentees(const survey& still, const hindrances& waits) {
  const auto has_reached = [](const snapshot& rank, const collective_call& call) {
    return std::ranges::any_of(rank.collectives, [&](const collective_call& own) {
      return own.context == call.context && own.sequence >= call.sequence;
    });
  };
  const collective_call* first = nullptr;
  const snapshot* first_rank = nullptr;
  std::set<int> absent;
  std::vector<participant> in_either_order;
  for (const auto& [rank, op] : waits) {
    const collective_call* call = collective_of(rank, op);
    const auto peer = still.find(op.message.peer);
    if (call == nullptr || peer == still.end()) continue;
    if (has_reached(peer->second, *call)) continue;
    if (first == nullptr) std::tie(first, first_rank) = std::pair(call, &rank);
    if (id_of(*call) == id_of(*first)) absent.insert(peer->first);
    if (communicator_context(call->context) == communicator_context(first->context)) {
      in_either_order.push_back({&rank, call});
    }
  }
  if (first == nullptr) return {};
  const auto order = [](const collective_call& call) { return call.context; };
  if (const std::string text = contrast(in_either_order, order, name_call); !text.empty()) {
    return "Different collectives: on " + name_communicator(*first_rank, first->context) + ", " +
           text + " A nonblocking collective does not match a blocking one.";
  }
  return "A collective that not all have joined: " + name_call(*first) + " on " +
         name_communicator(*first_rank, first->context) + " waits for " + name_ranks(absent) +
         ", which did not call it.";
}

std::string wait_for_the_departed(const survey& still, const hindrances& waits) {
  std::set<int> waiting;
  std::set<int> departed;
  std::set<int> all_departed;
  for (const auto& [number, rank] : still) {
    if (rank.finishing()) all_departed.insert(number);
  }
  bool wildcard = false;
  for (const auto& [rank, op] : waits) {
    const bool from_anyone = wants_a_message(op) && op.message.peer == any_source;
    if (all_departed.contains(op.message.peer)) {
      departed.insert(op.message.peer);
    } else if (from_anyone && !all_departed.empty()) {
      wildcard = true;
    } else {
      continue;
    }
    waiting.insert(rank.rank);
  }
  if (waiting.empty()) return {};
  if (wildcard) departed = all_departed;
  return "A wait for a rank that has finished: " + name_ranks(waiting) +
         (waiting.size() == 1 ? " waits for " : " wait for ") + name_ranks(departed) +
         (departed.size() == 1 ? ", which is" : ", which are") + " already in " +
         still.at(*departed.begin()).threads.front().call + '.';
}

std::string reliance_on_buffering(const hindrances& waits) {
  const auto is_held_send = [](const pending_operation& op) {
    return op.unbuffered && !has_internal_tags(op.message.context);
  };
  std::set<int> senders;
  for (const auto& [rank, op] : waits) {
    if (is_held_send(op)) senders.insert(rank.rank);
  }
  std::set<int> mutual;
  bool out_of_credit = false;
  for (const auto& [rank, op] : waits) {
    if (!is_held_send(op) || !senders.contains(op.message.peer)) continue;
    mutual.insert({rank.rank, op.message.peer});
    out_of_credit |= op.out_of_credit;
  }
  if (mutual.empty()) return {};
  return "Sends that rely on buffering: " + name_ranks(mutual) +
         (mutual.size() == 1 ? " sends to itself before it receives. "
                             : " each send before they receive. ") +
         (out_of_credit ? "The memory for unreceived messages (ONWARD_EAGER_MEMORY) is used up, so "
                          "a send waits for its receive. "
                        : "A message of this size waits for its receive. ") +
         "Post the receive first (MPI_Irecv), or use MPI_Sendrecv.";
}

}  // namespace

std::vector<std::string> likely_causes(const survey& still, std::span<const int> stuck) {
  const hindrances waits = hindrances_of(still, stuck);
  // Once ranks are out of step, the counts by which one seems absent mean nothing.
  const std::string out_of_step = disagreement(attendance_of(still));
  std::vector<std::string> causes = {near_miss(waits), out_of_step, reliance_on_buffering(waits),
                                     out_of_step.empty() ? absentees(still, waits) : "",
                                     wait_for_the_departed(still, waits)};
  std::erase(causes, "");
  return causes;
}

}  // namespace onward::detail::diagnosis
