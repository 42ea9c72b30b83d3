#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include <onward/process_group.hpp>

#include "process/directory.hpp"

namespace onward::detail {

inline constexpr int nobody = -1;

/// One rank's links in a spanning tree. The children with the most to do come first.
struct tree_links {
  int parent = nobody;
  std::vector<int> children;
};

enum class tree_shape : std::uint8_t {
  binomial,  ///< The fewest steps, for one message.
  binary,    ///< The fewest copies from one rank, for a pipeline.
};

/// Adds the links of `position` in a tree over `count` positions, which rank_at() turns into ranks.
template <class RankAt>
void link_tree(tree_links& links, tree_shape shape, int count, int root, int position,
               RankAt rank_at) {
  const int node = (position - root + count) % count;
  const auto rank_of = [&](int other) { return rank_at((other + root) % count); };
  if (shape == tree_shape::binary) {
    if (node != 0) links.parent = rank_of((node - 1) / 2);
    for (const int child : {2 * node + 1, 2 * node + 2}) {
      if (child < count) links.children.push_back(rank_of(child));
    }
    return;
  }
  int span = 1;
  while (span < count && (node & span) == 0) span *= 2;
  if (node != 0) links.parent = rank_of(node - span);
  for (span /= 2; span != 0; span /= 2) {
    if (node + span < count) links.children.push_back(rank_of(node + span));
  }
}

/// How a group's ranks lie on hosts, as one of them sees it. Duplicates of a communicator share it.
class placement {
 public:
  /// `peers` outlives every use.
  placement(const directory& peers, process_group group, int rank);

  [[nodiscard]] bool one_host() const noexcept { return one_host_; }

  /// A tree that crosses to each host once.
  [[nodiscard]] tree_links tree(int root, tree_shape shape) const;
  /// The rank at which that tree enters this host: the root, or else the leader.
  [[nodiscard]] int entry(int root) const noexcept;
  /// For that rank, its links to other hosts.
  [[nodiscard]] tree_links tree_between_hosts(int root, tree_shape shape) const;

  // A leader acts for its host. Where that gains nothing, every rank is a leader.

  [[nodiscard]] bool has_leaders() const noexcept { return !flat(); }
  [[nodiscard]] bool leads() const noexcept { return flat() || local_.front() == rank_; }
  [[nodiscard]] int leader_count() const noexcept;
  [[nodiscard]] int leader(int index) const noexcept { return flat() ? index : leaders_[index]; }
  /// The index of the leader that acts for `rank`.
  [[nodiscard]] int leader_index(int rank) const noexcept;
  /// A tree from this rank's leader to those that it acts for.
  [[nodiscard]] tree_links tree_below_leader() const;

  // Where there are leaders.

  [[nodiscard]] std::span<const int> leaders() const noexcept { return leaders_; }
  [[nodiscard]] std::span<const int> local_ranks() const noexcept { return local_; }
  /// Whether each host's ranks are consecutive, and the hosts in the order of their leaders.
  [[nodiscard]] bool in_blocks() const noexcept { return in_blocks_; }
  /// The most subtrees of the bracketing that it takes to cover the ranks of consecutive hosts.
  [[nodiscard]] std::size_t most_subtrees() const noexcept;

  // On one host, or where there are leaders: the ranks of this host.

  [[nodiscard]] process_group local_group() const;
  [[nodiscard]] int local_position(int rank) const noexcept;

  /// Up to how many leaves every subtree of the bracketing lies on one host; 1 if flat.
  [[nodiscard]] int leaves_within_host() const noexcept { return leaves_within_host_; }

 private:
  struct overview;

  [[nodiscard]] bool flat() const noexcept { return leaders_.empty(); }
  [[nodiscard]] int size() const noexcept { return group_.size(); }
  [[nodiscard]] int host_of(int rank) const noexcept {
    return peers_.host_of(peer_id{group_.members()[rank]});
  }
  void link_within_host(tree_links& links, tree_shape shape, int root) const;

  const directory& peers_;
  process_group group_;
  int rank_;
  bool one_host_ = false;
  bool in_blocks_ = true;
  int leaves_within_host_ = 1;
  std::shared_ptr<overview> overview_;  // It holds these two.
  std::span<const int> leaders_;        // The first rank of each host, by the hosts' numbers.
  std::span<const int> local_;          // The ranks of this host.
};

}  // namespace onward::detail
