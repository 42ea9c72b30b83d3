#include "diagnosis/report.hpp"

#include <algorithm>
#include <set>

#include "diagnosis/hints.hpp"
#include "diagnosis/wording.hpp"

namespace onward::detail::diagnosis {
namespace {

constexpr std::size_t max_groups = 8;
constexpr std::size_t max_operations = 3;
constexpr std::size_t line_width = 100;

/// How a line calls the other side. Ranks in a ring or a stencil are alike only by distance.
enum class naming : std::uint8_t { by_number, by_distance };

std::string name_by_distance(int rank, int peer, int job_size) {
  if (peer < 0) return name_rank(peer);
  const int ahead = (peer - rank + job_size) % job_size;
  if (ahead == 0) return "itself";
  if (ahead == 1) return "the next rank";
  if (ahead == job_size - 1) return "the previous rank";
  return 2 * ahead <= job_size ? "the rank " + std::to_string(ahead) + " above"
                               : "the rank " + std::to_string(job_size - ahead) + " below";
}

std::string describe_state(const snapshot& rank, naming style, int job_size) {
  std::string text;
  for (const blocked_thread& thread : rank.threads) {
    const auto shown = obstacles(rank, thread);
    text += text.empty() ? " in " : "  and on another thread in ";
    text += thread.call;
    if (shown.size() > 1) text += thread.mode == wait_mode::any ? ", for any of" : ", for all of";
    text += '\n';
    for (std::size_t i = 0; i < std::min(shown.size(), max_operations); ++i) {
      const pending_operation& op = *shown[i];
      const std::string peer = name_by_distance(rank.rank, op.message.peer, job_size);
      text += "      ";
      if (op.call != thread.call && !op.call.empty()) text += op.call + ": ";
      text += (style == naming::by_number ? describe(rank, op) : describe(rank, op, peer)) + '\n';
    }
    if (shown.size() > max_operations) text += "      and more\n";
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

std::string list_states(const survey& still, std::span<const int> ranks, int job_size) {
  const std::vector<rank_group> groups = fold(still, ranks, job_size);
  std::string text;
  std::map<std::string, std::set<int>> rest;  // By call alone.
  for (std::size_t i = 0; i < groups.size(); ++i) {
    if (i < max_groups) {
      text += "  " + name_ranks(groups[i].ranks) + groups[i].state;
      continue;
    }
    for (const int rank : groups[i].ranks) {
      const auto& threads = still.at(rank).threads;
      const bool room =
          !threads.empty() && (rest.size() < max_groups || rest.contains(threads[0].call));
      rest[room ? threads[0].call : "other calls"].insert(rank);
    }
  }
  for (const auto& [call, members] : rest) {
    text += "  " + name_ranks(std::vector(members.begin(), members.end())) + " in " + call + '\n';
  }
  return text;
}

std::string wrap(std::string_view paragraph) {
  constexpr std::string_view indent = "  ";
  std::string text;
  while (!paragraph.empty()) {
    const std::size_t room = line_width - indent.size();
    const std::size_t end = paragraph.size() <= room ? paragraph.npos : paragraph.rfind(' ', room);
    text.append(indent).append(paragraph.substr(0, end)).push_back('\n');
    paragraph = end == paragraph.npos ? "" : paragraph.substr(end + 1);
  }
  return text;
}

}  // namespace

std::string deadlock_report(const survey& still, std::span<const int> stuck, int job_size) {
  std::vector<int> shown(stuck.begin(), stuck.end());
  for (const auto& [rank, state] : still) {
    if (state.finishing()) shown.push_back(rank);
  }

  std::string text = "onward: deadlock: " + name_ranks(stuck) + " of " + std::to_string(job_size) +
                     (stuck.size() == 1 ? " waits" : " wait") +
                     " for something that can no longer happen\n\n";
  text += list_states(still, stuck, job_size);
  text += list_states(still, std::span(shown).subspan(stuck.size()), job_size);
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
                    " on the way to " + name_ranks(std::vector(peers.begin(), peers.end())) + ": " +
                    reason);
  }
  return notes;
}

}  // namespace onward::detail::diagnosis
