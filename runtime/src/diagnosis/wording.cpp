#include "diagnosis/wording.hpp"

#include <vector>

#include "one_sided/requests.hpp"
#include "protocol/context.hpp"

namespace onward::detail::diagnosis {
namespace {

using std::to_string;

std::string and_more(const envelope& message) {
  return message.count > 1 ? " (and " + to_string(message.count - 1) + " more)" : "";
}

std::string describe_collective(const snapshot& rank, const collective_call& call) {
  // Which collectives make up a call on a window or a file is the runtime's own business.
  if (is_private(call.context)) {
    return "the same call by every rank of " + name_communicator(rank, call.context);
  }
  std::string text = call.name;
  if (call.root >= 0) text += ", root " + to_string(call.root);
  if (call.size != 0) text += ", " + counted(call.size, "byte");
  return text + ", " + name_collective(rank, call);
}

/// Tags within a collective mean nothing to the user.
std::string tag_and_size(const envelope& message, const char* bound) {
  if ((message.context & partition_data_bit) != 0) return ", of a partition (MPI_Pready)";
  if ((message.context & partition_offer_bit) != 0) {
    return ", partitioned, " + name_tag(message.tag);
  }
  return (is_collective(message.context) ? ", within a collective" : ", " + name_tag(message.tag)) +
         ", " + bound + counted(message.size, "byte");
}

/// What a message between the ranks of a window means.
const char* name_window_message(int tag) {
  switch (tag) {
    case exposed_tag:
      return "the start of an exposure epoch (MPI_Win_post)";
    case ended_tag:
      return "the end of an access epoch (MPI_Win_complete)";
    case reply_tag:
      return "the answer to a lock, flush or read";
    default:
      return "one-sided access";
  }
}

std::string describe_window_step(const pending_operation& op, const std::string& peer) {
  if (op.kind == operation_kind::condition) {
    return "the release of a lock on the memory of " + name_rank(op.peer_in_communicator);
  }
  return name_window_message(op.message.tag) +
         ((op.kind == operation_kind::send ? " to " : " from ") + peer);
}

}  // namespace

std::string name_ranks(std::span<const int> ranks) {
  constexpr int max_ranges = 8;
  std::string text = ranks.size() == 1 ? "rank " : "ranks ";
  for (int ranges = 0; !ranks.empty(); ++ranges) {
    if (ranges == max_ranges) return text + " and " + to_string(ranks.size()) + " more";
    const int step = ranks.size() > 1 ? ranks[1] - ranks[0] : 1;
    std::size_t length = 1;
    while (length < ranks.size() && ranks[length] - ranks[length - 1] == step) ++length;
    if (step != 1 && length < 4) length = 1;

    text += (ranges == 0 ? "" : ", ") + to_string(ranks.front());
    if (length > 1) text += '-' + to_string(ranks[length - 1]);
    if (length > 1 && step != 1) text += " in steps of " + to_string(step);
    ranks = ranks.subspan(length);
  }
  return text;
}

std::string name_ranks(const std::set<int>& ranks) {
  return name_ranks(std::vector(ranks.begin(), ranks.end()));
}

std::string name_rank(int rank) { return rank < 0 ? "any rank" : "rank " + to_string(rank); }

std::string name_peer(const snapshot& rank, int peer) {
  const auto foreign = rank.foreigners.find(peer);
  return foreign != rank.foreigners.end() ? name_rank(foreign->second) + " of another job"
                                          : name_rank(peer);
}

std::string name_tag(int tag) { return tag < 0 ? "any tag" : "tag " + to_string(tag); }

std::string counted(std::uint64_t count, const char* noun) {
  return to_string(count) + ' ' + noun + (count == 1 ? "" : "s");
}

std::string name_duration(std::uint64_t milliseconds) {
  const std::uint64_t seconds = milliseconds / 1000;
  if (seconds < 60) return to_string(seconds) + '.' + to_string(milliseconds / 100 % 10) + " s";
  if (seconds < 3600) return to_string(seconds / 60) + " min " + to_string(seconds % 60) + " s";
  return to_string(seconds / 3600) + " h " + to_string(seconds / 60 % 60) + " min";
}

std::string wrap(std::string_view paragraph, std::size_t indent) {
  constexpr std::size_t line_width = 100;
  std::string text;
  while (!paragraph.empty()) {
    const std::size_t room = line_width - indent;
    std::size_t end = paragraph.size() <= room ? paragraph.npos : paragraph.rfind(' ', room);
    if (end == paragraph.npos) end = paragraph.find(' ', room);
    text.append(indent, ' ').append(paragraph.substr(0, end)).push_back('\n');
    paragraph = end == paragraph.npos ? "" : paragraph.substr(end + 1);
  }
  return text;
}

std::string name_communicator(const snapshot& rank, std::uint64_t context) {
  context = communicator_context(context);
  const auto facts = rank.communicators.find(context);
  const bool known = facts != rank.communicators.end();
  const std::string name =
      known && !facts->second.name.empty() ? '"' + facts->second.name + '"' : "";
  const std::string alias = name.empty() ? "" : ' ' + name;
  if (context == world_context) return "the world communicator" + alias;
  if (context == self_context) return "the self communicator" + alias;
  const std::string number =
      to_string(number_of(context) >> (is_private(context) ? leader_bits : 0));
  // A file may be open several times under one name.
  std::string text =
      owner_of(context) == context_owner::file
          ? "file " + number + alias
          : (is_private(context) ? "window " : "communicator ") + (name.empty() ? number : name);
  if (!known) return text;
  return text + " (" + counted(facts->second.size, "rank") + ", led by " +
         name_peer(rank, facts->second.first_member) + ')';
}

std::string name_collective(const snapshot& rank, const collective_call& call) {
  return ((call.context & second_order_bit) != 0 ? "nonblocking collective " : "collective ") +
         to_string(call.sequence + 1) + " on " + name_communicator(rank, call.context);
}

std::string describe(const snapshot& rank, const pending_operation& op, const std::string& peer) {
  if (const collective_call* call = collective_of(rank, op)) {
    return describe_collective(rank, *call);
  }
  const envelope& message = op.message;
  const std::string rest = ", on " + name_communicator(rank, message.context) + and_more(message);
  if (is_window_traffic(message.context)) return describe_window_step(op, peer) + rest;
  switch (op.kind) {
    case operation_kind::send:
      return "send to " + peer + tag_and_size(message, "") + rest;
    case operation_kind::receive:
      return "receive from " + peer + tag_and_size(message, "up to ") + rest;
    case operation_kind::probe:
      return "probe for a message from " + peer + ", " + name_tag(message.tag) + rest;
    case operation_kind::condition:
      return "a signal from " + peer + and_more(message);
    case operation_kind::event:
      return "an event that this rank must set itself (MPI_Grequest_complete)" + and_more(message);
    case operation_kind::routine:
    case operation_kind::composite:
      return "an operation of several steps" + and_more(message);
    default:
      return "an event outside the job" + and_more(message);
  }
}

std::string describe(const snapshot& rank, const pending_operation& op) {
  std::string peer = name_peer(rank, op.message.peer);
  if (op.peer_in_communicator >= 0 && op.peer_in_communicator != op.message.peer &&
      !rank.foreigners.contains(op.message.peer)) {
    peer += " (" + to_string(op.peer_in_communicator) +
            (is_window_traffic(op.message.context) ? " in the window)" : " in its communicator)");
  }
  return describe(rank, op, peer);
}

std::string describe(const snapshot& rank, const envelope& unmatched) {
  const std::string from = " from " + name_peer(rank, unmatched.peer);
  return (is_window_traffic(unmatched.context) ? name_window_message(unmatched.tag) + from
                                               : "message" + from + tag_and_size(unmatched, "")) +
         ", on " + name_communicator(rank, unmatched.context) + and_more(unmatched);
}

}  // namespace onward::detail::diagnosis
