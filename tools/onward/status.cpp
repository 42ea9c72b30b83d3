// `onward status`: what each rank of a running job is doing.

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>
#include <set>
#include <stdexcept>

#include <nlohmann/json.hpp>

#include "commands.hpp"
#include "diagnosis/report.hpp"
#include "diagnosis/wording.hpp"
#include "protocol/context.hpp"
#include "running_jobs.hpp"

namespace onward::tool {
namespace {

using namespace detail::diagnosis;
using detail::control::detail_level;
using json = nlohmann::ordered_json;

enum class rank_state : std::uint8_t { blocked, computing, active };

rank_state state_of(const snapshot& rank) {
  if (!rank.threads.empty()) return rank_state::blocked;
  return rank.milliseconds_away >= 100 ? rank_state::computing : rank_state::active;
}

bool has_failed(const job_status& status, int rank) {
  return std::ranges::binary_search(status.failed, rank);
}

std::vector<int> silent_ranks(const job_status& status) {
  std::vector<int> silent;
  for (int rank = 0; rank < status.size; ++rank) {
    if (!status.ranks.contains(rank) && !has_failed(status, rank)) silent.push_back(rank);
  }
  return silent;
}

template <class Item>
std::string list_some(const snapshot& rank, const char* label, const std::vector<Item>& items) {
  constexpr std::size_t most = 6;
  std::string text;
  for (std::size_t i = 0; i < std::min(most, items.size()); ++i) {
    text += std::string("    ") + label + describe(rank, items[i]) + '\n';
  }
  return text + (items.size() > most ? "    and more; --json lists them\n" : "");
}

/// A collective and its steps are all described as the collective, so one of them is enough.
std::vector<pending_operation> others_worth_a_line(const snapshot& rank) {
  std::set<int> shown;
  for (const blocked_thread& thread : rank.threads) {
    for (const pending_operation& op : thread.operations) shown.insert(op.collective);
  }
  std::vector<pending_operation> others;
  for (const pending_operation& op : rank.others) {
    if (op.collective < 0 || shown.insert(op.collective).second) others.push_back(op);
  }
  return others;
}

std::string rank_as_text(const snapshot& rank) {
  std::string text =
      name_rank(rank.rank) + " (process " + std::to_string(rank.pid) + " on " + rank.host + "): ";
  if (state_of(rank) == rank_state::computing) {
    text += "outside Onward for " + name_duration(rank.milliseconds_away) + '\n';
  } else if (state_of(rank) == rank_state::active) {
    text += rank.polls ? "active, in a polling loop\n" : "active\n";
  }
  for (const blocked_thread& thread : rank.threads) {
    text += &thread == rank.threads.data() ? "in " : "  and on another thread in ";
    text += thread.call + " for " + name_duration(thread.milliseconds) + '\n';
    text += list_some(rank, "waits for:  ", thread.operations);
  }
  text += list_some(rank, "pending:    ", others_worth_a_line(rank));
  text += list_some(rank, "unreceived: ", rank.unmatched);

  std::map<std::string, std::vector<int>> paths;
  for (const auto& [peer, traffic] : rank.peers) {
    if (peer == rank.rank || std::ranges::count(rank.failed, peer) != 0) continue;
    std::string path = traffic.transport + (traffic.backlog ? ", with frames waiting" : "");
    if (!traffic.stall_reason.empty()) path += " (" + traffic.stall_reason + ')';
    paths[path].push_back(peer);
  }
  for (const auto& [path, peers] : paths) {
    text += "    talks to:   " + name_ranks(peers) + " over " + path + '\n';
  }
  return text;
}

/// Where each rank's own lines follow, ranks need agree only on their places.
survey without_operations(survey ranks) {
  for (auto& [number, rank] : ranks) {
    rank.others.clear();
    for (blocked_thread& thread : rank.threads) thread.operations.clear();
  }
  return ranks;
}

std::string job_as_text(const running_job& job, const std::optional<job_status>& status,
                        bool brief) {
  std::string text = "job " + job.name + ": " + job.program;
  if (!status) return text + ": not answering (stopped, or of another version of Onward)\n";
  text += ", " + counted(status->size, "rank") + '\n';
  text += list_places(brief ? status->ranks : without_operations(status->ranks), status->size);
  if (!brief) {
    text += '\n';
    for (const auto& [number, rank] : status->ranks) text += rank_as_text(rank);
  }
  if (!status->failed.empty()) text += name_ranks(status->failed) + ": failed\n";
  if (const std::vector<int> silent = silent_ranks(*status); !silent.empty()) {
    text += name_ranks(silent) + ": not answering (stopped, or out of reach)\n";
  }
  return text;
}

json number_or_null(int value) { return value < 0 ? json() : json(value); }

json envelope_as_json(const envelope& message) {
  const bool internal = has_internal_tags(message.context);
  return {{"communicator",
           detail::is_private(message.context) ? json() : json(detail::number_of(message.context))},
          {"peer", number_or_null(message.peer)},
          {"tag", number_or_null(internal ? any_tag : message.tag)},
          {"bytes", message.size},
          {"count", message.count}};
}

json frames_as_json(const std::vector<detail::source_frame>& frames) {
  json all = json::array();
  for (const detail::source_frame& frame : frames) {
    all.push_back({{"function", frame.function},
                   {"file", frame.file},
                   {"line", frame.line},
                   {"module", frame.module},
                   {"offset", frame.offset}});
  }
  return all;
}

json operations_as_json(const snapshot& rank, const std::vector<pending_operation>& operations) {
  constexpr std::array kinds = {"send",      "receive", "probe", "routine",
                                "condition", "outside", "event", "task"};
  json all = json::array();
  for (const pending_operation& op : operations) {
    json one = {{"kind", kinds.at(static_cast<std::size_t>(op.kind))},
                {"call", op.call},
                {"description", describe(rank, op)}};
    if (op.kind <= detail::operation_kind::probe) one.update(envelope_as_json(op.message));
    all.push_back(std::move(one));
  }
  return all;
}

json rank_as_json(const snapshot& rank) {
  constexpr std::array states = {"blocked", "computing", "active"};
  const std::uint64_t milliseconds =
      rank.threads.empty() ? rank.milliseconds_away : rank.threads.front().milliseconds;
  json one = {{"rank", rank.rank},
              {"state", states.at(static_cast<std::size_t>(state_of(rank)))},
              {"milliseconds", milliseconds},
              {"host", rank.host},
              {"pid", rank.pid},
              {"polls", rank.polls},
              {"frames", frames_as_json(rank.frames)},
              {"waits", json::array()},
              {"pending", operations_as_json(rank, rank.others)},
              {"unreceived", json::array()},
              {"peers", json::array()}};
  for (const blocked_thread& thread : rank.threads) {
    one["waits"].push_back({{"call", thread.call},
                            {"milliseconds", thread.milliseconds},
                            {"for", thread.mode == wait_mode::any ? "any" : "all"},
                            {"frames", frames_as_json(thread.frames)},
                            {"operations", operations_as_json(rank, thread.operations)}});
  }
  for (const envelope& held : rank.unmatched) {
    one["unreceived"].push_back(envelope_as_json(held));
    one["unreceived"].back()["description"] = describe(rank, held);
  }
  for (const auto& [peer, traffic] : rank.peers) {
    one["peers"].push_back({{"rank", peer},
                            {"transport", traffic.transport},
                            {"frames_sent", traffic.frames_sent},
                            {"frames_received", traffic.frames_consumed},
                            {"backlog", traffic.backlog},
                            {"stall_reason", traffic.stall_reason}});
  }
  return one;
}

json job_as_json(const running_job& job, const std::optional<job_status>& status) {
  json one = {{"job", job.name},
              {"program", job.program},
              {"size", number_or_null(status ? status->size : -1)},
              {"ranks", json::array()}};
  for (int rank = 0; status && rank < status->size; ++rank) {
    const auto found = status->ranks.find(rank);
    one["ranks"].push_back(
        found != status->ranks.end()
            ? rank_as_json(found->second)
            : json{{"rank", rank},
                   {"state", has_failed(*status, rank) ? "failed" : "not answering"}});
  }
  return one;
}

struct status_options {
  std::string job;
  bool as_json = false;
  bool brief = false;
  bool interrupt = false;
};

int show_status(const status_options& options) {
  std::vector<running_job> jobs = find_running_jobs();
  std::erase_if(jobs, [&](const running_job& job) {
    const auto has_pid = [&](const auto& rank) {
      return std::to_string(rank.second) == options.job;
    };
    return !options.job.empty() && options.job != job.name &&
           options.job.substr(0, running_job::longest_program) != job.program &&
           std::ranges::none_of(job.local_ranks, has_pid);
  });
  if (jobs.empty()) {
    throw std::runtime_error(
        "you have no running job " + (options.job.empty() ? "" : "called '" + options.job + "' ") +
        "on this host; run this where one of its ranks runs, as the same user");
  }

  std::string text;
  json all = json::array();
  for (const running_job& job : jobs) {
    const std::optional<job_status> status =
        query(job, options.interrupt ? detail_level::interrupting : detail_level::frames);
    if (options.as_json) {
      all.push_back(job_as_json(job, status));
    } else {
      text += (text.empty() ? "" : "\n") + job_as_text(job, status, options.brief);
    }
  }
  if (options.as_json) text = all.dump(2, ' ', false, json::error_handler_t::replace) + '\n';
  std::fputs(text.c_str(), stdout);
  return 0;
}

}  // namespace

command status_command() {
  const auto options = std::make_shared<status_options>();
  return {
      "status",
      "Show what each rank of your running jobs is doing",
      {{"job", &options->job, "Only this job: its name, its program's, or a rank's process id"},
       {"--json", &options->as_json, "Print JSON"},
       {"--brief", &options->brief, "Print only where the ranks are, folded for those that agree"},
       {"--interrupt", &options->interrupt,
        "Also find the ranks that are outside MPI, by a signal that cuts a sleep short"}},
      [options] { return show_status(*options); }};
}

}  // namespace onward::tool
