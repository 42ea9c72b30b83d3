#include "collectives/placement.hpp"

#include <algorithm>

#include "collectives/bracketing.hpp"

namespace onward::detail {

placement::placement(const directory& peers, process_group group, int rank)
    : peers_(peers), group_(std::move(group)), rank_(rank) {
  // Jobs number each other's hosts differently, so there every rank acts for itself.
  if (!std::ranges::all_of(group_.members(),
                           [&](int member) { return peers.in_job(peer_id{member}); }))
    return;
  std::vector<int> first_on_host;
  for (int r = 0; r < size(); ++r) {
    const auto host = static_cast<std::size_t>(host_of(r));
    if (host >= first_on_host.size()) first_on_host.resize(host + 1, nobody);
    if (first_on_host[host] == nobody) first_on_host[host] = r;
  }
  std::erase(first_on_host, nobody);
  one_host_ = first_on_host.size() == 1;
  if (one_host_ || std::ssize(first_on_host) == size()) return;

  leaders_.assign(first_on_host.begin(), first_on_host.end());
  const bracketing brackets(size());
  leaves_within_host_ = brackets.leaves();
  for (int r = 0; r < size(); ++r) {
    if (host_of(r) == host_of(rank)) local_.push_back(r);
    if (r == 0 || host_of(r) == host_of(r - 1)) continue;
    // The host changes here, so no subtree may reach across.
    const int leaf = brackets.leaf_of(r);
    leaves_within_host_ =
        brackets.first_rank(leaf) == r ? std::min(leaves_within_host_, leaf & -leaf) : 1;
  }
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

tree_links placement::tree(int root, tree_shape shape) const {
  // The root stands in for its host's leader.
  const int root_host = leader_index(root);
  const auto entry = [&](int host) { return host == root_host ? root : leader(host); };
  const int own_host = leader_index(rank_);
  tree_links links;
  if (entry(own_host) == rank_) link_tree(links, shape, leader_count(), root_host, own_host, entry);
  link_within_host(links, shape, entry(own_host));
  return links;
}

tree_links placement::tree_below_leader() const {
  tree_links links;
  link_within_host(links, tree_shape::binomial, leader(leader_index(rank_)));
  return links;
}

void placement::link_within_host(tree_links& links, tree_shape shape, int root) const {
  if (flat()) return;
  const auto position = [&](int rank) {
    return static_cast<int>(std::lower_bound(local_.begin(), local_.end(), rank) - local_.begin());
  };
  link_tree(links, shape, static_cast<int>(local_.size()), position(root), position(rank_),
            [&](int at) { return local_[at]; });
}

}  // namespace onward::detail
