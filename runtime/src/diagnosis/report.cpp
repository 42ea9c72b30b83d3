#include "diagnosis/report.hpp"

#include <algorithm>
#include <functional>
#include <set>

#include "diagnosis/hints.hpp"
#include "diagnosis/wording.hpp"
#include "protocol/context.hpp"

namespace onward::detail::diagnosis {
namespace {

constexpr std::size_t max_groups = 8;
constexpr std::size_t max_operations = 3;

/// How a line calls the other side. Ranks in a ring or a stencil are alike only by distance.
enum class naming : std::uint8_t { by_number, by_distance };

std::string name_by_distance(const snapshot& rank, int peer, int job_size) {
  if (peer < 0 || peer >= job_size) return name_peer(rank, peer);
  const int ahead = (peer - rank.rank + job_size) % job_size;
  if (ahead == 0) return "itself";
  if (ahead == 1) return "the next rank";
  if (ahead == job_size - 1) return "the previous rank";
  return 2 * ahead <= job_size ? "the rank " + std::to_string(ahead) + " above"
                               : "the rank " + std::to_string(job_size - ahead) + " below";
}

std::string describe_state(const snapshot& rank, naming style, int job_size) {
  if (rank.threads.empty()) return " outside Onward\n" + list_frames(rank.frames, 6);
  std::string text;
  for (const blocked_thread& thread : rank.threads) {
    const auto shown = obstacles(rank, thread);
    text += text.empty() ? " in " : "  and on another thread in ";
    text += thread.call;
    if (shown.size() > 1) text += thread.mode == wait_mode::any ? ", for any of" : ", for all of";
    text += '\n';
    for (std::size_t i = 0; i < std::min(shown.size(), max_operations); ++i) {
      const pending_operation& op = *shown[i];
      const std::string peer = name_by_distance(rank, op.message.peer, job_size);
      text += "      ";
      if (op.call != thread.call && !op.call.empty()) text += op.call + ": ";
      text += (style == naming::by_number ? describe(rank, op) : describe(rank, op, peer)) + '\n';
    }
    if (shown.size() > max_operations) text += "      and more\n";
    text += list_frames(thread.frames, 6);
  }
  return text;
}

struct rank_group {
  std::string state;
  std::vector<int> ranks;
};

/// Each rank joins the larger of its two possible groups. They come in the order of first ranks.
std::vector<rank_group> fold(const survey& still, std::span<const int> ranks, int job_size) {
  std::vector<std::pair<std::string, std::string>> states;
  std::map<std::string, int> alike;
  for (const int rank : ranks) {
    const auto& [by_number, by_distance] =
        states.emplace_back(describe_state(still.at(rank), naming::by_number, job_size),
                            describe_state(still.at(rank), naming::by_distance, job_size));
    ++alike[by_number];
    if (by_distance != by_number) ++alike[by_distance];
  }

  constexpr int worth_a_distance = 4;  // For fewer ranks, plain numbers are easier to read.
  std::vector<rank_group> groups;
  std::map<std::string, std::size_t> group_of;
  for (std::size_t i = 0; i < ranks.size(); ++i) {
    const auto& [by_number, by_distance] = states[i];
    const bool relative = alike[by_distance] > std::max(alike[by_number], worth_a_distance - 1);
    const auto [entry, fresh] =
        group_of.try_emplace(relative ? by_distance : by_number, groups.size());
    if (fresh) groups.push_back({entry->first, {}});
    groups[entry->second].ranks.push_back(ranks[i]);
  }
  return groups;
}

/// The frames above the first are left out where the report has shown the same ones already.
std::string without_repeats(std::string state, std::set<std::string>& shown) {
  const std::size_t first = state.rfind("      at ");
  if (first != state.npos && !shown.insert(state.substr(first)).second) {
    state.resize(state.find('\n', first) + 1);
  }
  return state;
}

std::string name_place(const snapshot& rank) {
  if (rank.threads.empty()) return "outside Onward";
  const blocked_thread& thread = rank.threads.front();
  return "in " + thread.call + (thread.frames.empty() ? "" : " at " + thread.frames[0].text());
}

std::string list_states(const survey& still, std::span<const int> ranks, int job_size) {
  const std::vector<rank_group> groups = fold(still, ranks, job_size);
  std::string text;
  std::map<std::string, std::set<int>> rest;  // By place alone.
  std::set<std::string> stacks;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    if (i < max_groups) {
      text += "  " + name_ranks(groups[i].ranks) + without_repeats(groups[i].state, stacks);
      continue;
    }
    for (const int rank : groups[i].ranks) {
      const std::string place = name_place(still.at(rank));
      const bool room = rest.size() < max_groups || rest.contains(place);
      rest[room ? place : "in other calls"].insert(rank);
    }
  }
  for (const auto& [place, members] : rest) {
    text += "  " + name_ranks(members) + ' ' + place + '\n';
  }
  return text;
}

/// A loop of tests is shown as a wait for any of the rank's operations.
void show_polls_as_waits(survey& ranks) {
  for (auto& [number, rank] : ranks) {
    if (!rank.polls) continue;
    blocked_thread loop{"a polling loop", wait_mode::any, 0, {}, rank.frames};
    std::set<int> collectives;
    for (const pending_operation& op : rank.others) {
      const bool repeat = op.collective >= 0 && !collectives.insert(op.collective).second;
      if (op.unlocks != freedom::windows && !repeat) loop.operations.push_back(op);
    }
    rank.threads.push_back(std::move(loop));
  }
}

std::vector<int> ranks_where(const survey& ranks, auto holds) {
  std::vector<int> found;
  for (const auto& [number, rank] : ranks) {
    if (holds(rank)) found.push_back(number);
  }
  return found;
}

bool waits_for_another_job(const snapshot& rank) {
  const auto is_foreign = [&](int peer) { return rank.foreigners.contains(peer); };
  return std::ranges::any_of(rank.threads, [&](const blocked_thread& thread) {
    return std::ranges::any_of(obstacles(rank, thread), [&](const pending_operation* op) {
      const auto comm = rank.communicators.find(communicator_context(op->message.context));
      return is_foreign(op->message.peer) ||
             (comm != rank.communicators.end() && is_foreign(comm->second.first_member));
    });
  });
}

std::string obstacles_to_proof(const survey& answered, std::span<const int> silent) {
  std::string text;
  const auto add = [&](std::span<const int> ranks, const char* one, const char* several,
                       const char* rest) {
    if (ranks.empty()) return;
    text += (text.empty() ? "" : "; ") + name_ranks(ranks) + (ranks.size() == 1 ? one : several);
    text += rest;
  };
  add(silent, " does", " do", " not answer (stopped, in a debugger, or out of reach)");
  add(ranks_where(answered, [](const snapshot& r) { return r.polls; }), " polls", " poll",
      " in a loop, and might give up");
  add(ranks_where(answered, [](const snapshot& r) { return r.threads.empty(); }), " is", " are",
      " idle outside Onward, as in a sleep, a read or a lock, and might come back");
  add(ranks_where(answered, [](const snapshot& r) { return r.free_threads != 0 && !r.polls; }),
      " has", " have", " other threads, idle now, which MPI_THREAD_MULTIPLE allows to call in");
  add(ranks_where(answered, waits_for_another_job), " waits", " wait",
      " for another job, which the proof does not cover");
  return text.empty() ? "data is still under way, or a timer or other outside event is due" : text;
}

}  // namespace

std::string list_places(survey ranks, int job_size) {
  show_polls_as_waits(ranks);
  return list_states(ranks, ranks_where(ranks, [](const snapshot&) { return true; }), job_size);
}

std::string suspicion_report(survey answered, std::span<const int> silent, int job_size,
                             std::uint64_t milliseconds) {
  std::string text = "onward: suspected deadlock: nothing has moved or computed for " +
                     name_duration(milliseconds) + " in this job of " + counted(job_size, "rank") +
                     "\n\n" + list_places(answered, job_size);
  if (!silent.empty()) text += "  " + name_ranks(silent) + " not answering\n";
  show_polls_as_waits(answered);
  const auto waits = [](const snapshot& rank) { return !rank.finishing(); };
  for (const std::string& cause : likely_causes(answered, ranks_where(answered, waits))) {
    text += '\n' + wrap(cause);
  }
  return text + '\n' + wrap("This is no proof: " + obstacles_to_proof(answered, silent) + '.') +
         "\n  The job goes on. ONWARD_SUSPICION_MS sets how long it may be idle.\n";
}

std::string deadlock_report(const survey& still, std::span<const int> stuck, int job_size) {
  std::string text = "onward: deadlock: " + name_ranks(stuck) + " of " + std::to_string(job_size) +
                     (stuck.size() == 1 ? " waits" : " wait") +
                     " for something that can no longer happen\n\n";
  text += list_states(still, stuck, job_size);
  text += list_states(still, ranks_where(still, std::mem_fn(&snapshot::finishing)), job_size);
  for (const std::string& cause : likely_causes(still, stuck)) text += '\n' + wrap(cause);
  return text;
}

std::vector<std::string> stall_notes(const snapshot& rank) {
  std::map<std::string, std::set<int>> peers_by_reason;
  for (const auto& [peer, traffic] : rank.peers) {
    if (!traffic.backlog || traffic.stall_reason.empty()) continue;
    peers_by_reason[traffic.transport + ": " + traffic.stall_reason].insert(peer);
  }
  for (const blocked_thread& thread : rank.threads) {
    for (const pending_operation* op : obstacles(rank, thread)) {
      if (!op->out_of_credit) continue;
      peers_by_reason
          ["this rank's share of the memory for unreceived messages there is used up; "
           "ONWARD_EAGER_MEMORY sets its size"]
              .insert(op->message.peer);
    }
  }

  std::vector<std::string> notes;
  if (rank.threads.empty()) return notes;
  const blocked_thread& thread = rank.threads.front();
  notes.reserve(peers_by_reason.size());
  for (const auto& [reason, peers] : peers_by_reason) {
    notes.push_back(thread.call + " has stalled for " + name_duration(thread.milliseconds) +
                    " on the way to " + name_ranks(peers) + ": " + reason);
  }
  return notes;
}

}  // namespace onward::detail::diagnosis
