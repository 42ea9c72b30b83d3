#include "collectives/placement.hpp"

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>

#include "collectives/bracketing.hpp"

namespace onward::detail {

/// What is the same for every rank of a group.
struct placement::overview {
  overview(const job_map& job, process_group of);

  [[nodiscard]] int host_of(int rank) const noexcept { return hosts[group.members()[rank]]; }
  std::span<const int> ranks_on(int host);

  process_group group;
  shared_list<int> hosts;
  bool one_host = false;
  bool in_blocks = true;
  int leaves_within_host = 1;
  std::vector<int> leaders;
  std::map<int, std::vector<int>> ranks_by_host;  // Of the hosts that have been asked for.
};

placement::overview::overview(const job_map& job, process_group of)
    : group(std::move(of)), hosts(job.host_of) {
  // Jobs number each other's hosts differently, so there every rank acts for itself.
  if (std::ranges::any_of(group.members(), [&](int member) { return member >= job.size; })) return;
  std::vector<int> first_on_host;
  for (int r = 0; r < group.size(); ++r) {
    const auto host = static_cast<std::size_t>(host_of(r));
    if (host >= first_on_host.size()) first_on_host.resize(host + 1, nobody);
    if (first_on_host[host] == nobody) first_on_host[host] = r;
  }
  std::erase(first_on_host, nobody);
  one_host = first_on_host.size() == 1;
  if (one_host || std::ssize(first_on_host) == group.size()) return;

  leaders.assign(first_on_host.begin(), first_on_host.end());
  const bracketing brackets(group.size());
  leaves_within_host = brackets.leaves();
  for (int r = 1; r < group.size(); ++r) {
    if (host_of(r) == host_of(r - 1)) continue;
    in_blocks = in_blocks && host_of(r) > host_of(r - 1);
    // The host changes here, so no subtree may reach across.
    const int leaf = brackets.leaf_of(r);
    leaves_within_host =
        brackets.first_rank(leaf) == r ? std::min(leaves_within_host, leaf & -leaf) : 1;
  }
}

std::span<const int> placement::overview::ranks_on(int host) {
  const auto [found, fresh] = ranks_by_host.try_emplace(host);
  for (int r = 0; fresh && r < group.size(); ++r) {
    if (host_of(r) == host) found->second.push_back(r);
  }
  return found->second;
}

/// Ranks in one process, as in the simulator, share the overview of a group that they share.
placement::placement(const directory& peers, process_group group, int rank)
    : peers_(peers), group_(std::move(group)), rank_(rank) {
  // Never destroyed, as a program may make a communicator while it exits.
  static auto& last = *new std::weak_ptr<overview>;
  static std::mutex mutex;
  const std::lock_guard hold(mutex);
  overview_ = last.lock();
  if (!overview_ || overview_->group.members().data() != group_.members().data() ||
      !overview_->hosts.shares_with(peers.job().host_of)) {
    last = overview_ = std::make_shared<overview>(peers.job(), group_);
  }
  one_host_ = overview_->one_host;
  in_blocks_ = overview_->in_blocks;
  leaves_within_host_ = overview_->leaves_within_host;
  leaders_ = overview_->leaders;
  if (!flat()) local_ = overview_->ranks_on(host_of(rank));
}

int placement::leader_count() const noexcept {
  return flat() ? size() : static_cast<int>(leaders_.size());
}

int placement::leader_index(int rank) const noexcept {
  if (flat()) return rank;
  const auto found = std::partition_point(
      leaders_.begin(), leaders_.end(), [&](int other) { return host_of(other) < host_of(rank); });
  return static_cast<int>(found - leaders_.begin());
}

std::size_t placement::most_subtrees() const noexcept {
  const auto ranks = static_cast<std::size_t>(size());
  return in_blocks_ ? std::min<std::size_t>(ranks, 2 * std::bit_width(ranks)) : ranks;
}

process_group placement::local_group() const {
  if (flat()) return group_;
  std::vector<int> members(local_.begin(), local_.end());
  for (int& member : members) member = group_.members()[member];
  return process_group(std::move(members));
}

int placement::local_position(int rank) const noexcept {
  return flat() ? rank : static_cast<int>(std::ranges::lower_bound(local_, rank) - local_.begin());
}

int placement::entry(int root) const noexcept {
  const int own_host = leader_index(rank_);
  return own_host == leader_index(root) ? root : leader(own_host);
}

tree_links placement::tree_between_hosts(int root, tree_shape shape) const {
  const int root_host = leader_index(root);
  tree_links links;
  link_tree(links, shape, leader_count(), root_host, leader_index(rank_),
            [&](int host) { return host == root_host ? root : leader(host); });
  return links;
}

tree_links placement::tree(int root, tree_shape shape) const {
  const int first = entry(root);
  tree_links links = first == rank_ ? tree_between_hosts(root, shape) : tree_links{};
  link_within_host(links, shape, first);
  return links;
}

tree_links placement::tree_below_leader() const {
  tree_links links;
  link_within_host(links, tree_shape::binomial, leader(leader_index(rank_)));
  return links;
}

void placement::link_within_host(tree_links& links, tree_shape shape, int root) const {
  if (flat()) return;
  link_tree(links, shape, static_cast<int>(local_.size()), local_position(root),
            local_position(rank_), [&](int at) { return local_[at]; });
}

}  // namespace onward::detail
