#include "diagnosis/analysis.hpp"

#include <algorithm>
#include <utility>

#include "protocol/context.hpp"

namespace onward::detail::diagnosis {
namespace {

/// The AND/OR graph of a survey. A node comes true once enough of its inputs have.
class wait_graph {
 public:
  using node = std::size_t;

  wait_graph(const survey& still, int job_size) : job_size_(job_size) {
    nodes_.resize(levels * static_cast<std::size_t>(job_size));
    for (int rank = 0; rank < job_size; ++rank) {
      connect(may(rank, freedom::anything), may(rank, freedom::collectives));
      connect(may(rank, freedom::collectives), may(rank, freedom::windows));
      const auto found = still.find(rank);
      if (found == still.end() && all_know_dead(still, rank)) continue;
      if (found == still.end() || found->second.running) {
        grant(may(rank, freedom::anything));
      } else {
        add_rank(found->second);
        add_traffic(found->second, still);
      }
    }
    reduce();
  }

  [[nodiscard]] bool is_free(int rank) const {
    return nodes_[may(rank, freedom::anything)].missing == 0;
  }

 private:
  static constexpr node levels = static_cast<node>(freedom::anything);

  struct node_state {
    std::size_t missing = 1;
    std::vector<node> outputs;
  };

  /// Until all know, the news of the death may yet end a wait.
  static bool all_know_dead(const survey& still, int rank) {
    return std::ranges::all_of(still, [rank](const auto& entry) {
      return std::ranges::find(entry.second.failed, rank) != entry.second.failed.end();
    });
  }

  static node may(int rank, freedom level) {
    return levels * static_cast<node>(rank) + static_cast<node>(level) - 1;
  }
  node add_node(std::size_t inputs_needed) {
    nodes_.push_back({inputs_needed, {}});
    return nodes_.size() - 1;
  }
  void connect(node from, node to) { nodes_[from].outputs.push_back(to); }
  void grant(node input_of) { granted_.push_back(input_of); }

  void reduce() {
    while (!granted_.empty()) {
      node_state& n = nodes_[granted_.back()];
      granted_.pop_back();
      if (n.missing == 0 || --n.missing != 0) continue;
      granted_.insert(granted_.end(), n.outputs.begin(), n.outputs.end());
    }
  }

  void add_rank(const snapshot& rank) {
    for (const pending_operation& op : rank.others) add_operation(rank, op);
    for (const blocked_thread& thread : rank.threads) {
      if (thread.mode == wait_mode::finish) continue;
      const node wakes = add_node(thread.mode == wait_mode::all ? thread.operations.size() : 1);
      for (const pending_operation& op : thread.operations) connect(add_operation(rank, op), wakes);
      connect(wakes, may(rank.rank, freedom::anything));
    }
  }

  node add_operation(const snapshot& rank, const pending_operation& op) {
    const node done = add_node(1);
    if (op.unlocks != freedom::none) connect(done, may(rank.rank, op.unlocks));
    if (op.moving) grant(done);
    // Once a rank has failed, any other may end a wait by revoking its communicator.
    if (!rank.failed.empty()) connect(any_member_may(rank, op, freedom::anything), done);

    // Collectives never touch the application's own messages. All else they might complete, on
    // their own rank too: that is how one that is queued behind another gets its turn.
    const bool internal = op.has_steps() || op.kind == operation_kind::condition ||
                          is_collective(op.message.context) || op.unlocks != freedom::none;
    const bool on_window =
        op.collective < 0 && (op.has_steps() || op.kind == operation_kind::condition ||
                              is_window_traffic(op.message.context));
    const freedom needed = on_window  ? freedom::windows
                           : internal ? freedom::collectives
                                      : freedom::anything;
    connect(may(rank.rank, needed), done);
    if (op.has_steps()) return done;

    const int peer = op.message.peer;
    if (peer >= 0) {
      connect_member(peer, needed, done);
    } else {
      connect(any_member_may(rank, op, needed), done);
    }
    return done;
  }

  /// A process of another job is not surveyed, so it may do anything.
  void connect_member(int member, freedom level, node to) {
    member >= 0 && member < job_size_ ? connect(may(member, level), to) : grant(to);
  }

  /// One node for each communicator, so that n wildcards cost n edges and not n squared.
  node any_member_may(const snapshot& rank, const pending_operation& op, freedom level) {
    const auto facts = rank.communicators.find(op.message.context);
    const bool listed = op.kind != operation_kind::condition && facts != rank.communicators.end() &&
                        !facts->second.members.empty();
    const std::pair key(listed ? op.message.context : world_context, level);
    const auto [group, fresh] = groups_.try_emplace(key);
    if (!fresh) return group->second;

    group->second = add_node(1);
    if (listed) {
      for (const int member : facts->second.members) connect_member(member, level, group->second);
    } else {
      for (int member = 0; member < job_size_; ++member) connect(may(member, level), group->second);
    }
    return group->second;
  }

  /// A frame on its way may complete anything at its receiver. What is on its way to or from a
  /// rank outside the survey needs no care, as all that waits for such a rank is free already.
  void add_traffic(const snapshot& sender, const survey& still) {
    for (const auto& [peer, traffic] : sender.peers) {
      const auto receiver = still.find(peer);
      if (receiver == still.end() || peer < 0 || peer >= job_size_) continue;
      const auto back = receiver->second.peers.find(sender.rank);
      const bool known = back != receiver->second.peers.end();
      if (traffic.backlog || traffic.frames_sent > (known ? back->second.frames_consumed : 0)) {
        grant(may(peer, freedom::anything));
      }
    }
  }

  int job_size_;
  std::vector<node_state> nodes_;
  std::vector<node> granted_;
  std::map<std::pair<std::uint64_t, freedom>, node> groups_;
};

}  // namespace

survey unchanged(const survey& first, survey second) {
  std::erase_if(second, [&](const auto& entry) {
    const auto before = first.find(entry.first);
    return before == first.end() || before->second.running || entry.second.running ||
           before->second.activity != entry.second.activity;
  });
  return second;
}

std::vector<int> stuck_ranks(const survey& still, int job_size) {
  const wait_graph graph(still, job_size);
  std::vector<int> stuck;
  for (const auto& [rank, state] : still) {
    if (!graph.is_free(rank) && !state.finishing()) stuck.push_back(rank);
  }
  return stuck;
}

}  // namespace onward::detail::diagnosis
