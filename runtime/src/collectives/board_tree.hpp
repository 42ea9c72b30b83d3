#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "support/ordering.hpp"
#include "support/surroundings.hpp"

namespace onward::detail {

/// One rank's way up a tree whose leaves are the ranks. Its nodes are numbered after the ranks.
struct tree_path {
  static constexpr int most_children = 16;

  struct step {
    int node;
    int child_count;
    std::array<int, most_children> children;
  };

  /// Its nodes are subtrees of the bracketing, so a reduction gives the usual bits.
  static tree_path by_bracketing(int ranks, int rank);
  /// Ranks meet within a cache first, then within a NUMA node, and then within a package.
  static tree_path by_caches(std::span<const cache_place> places, int rank);

  std::vector<step> steps;  // The last is the top.
};

/// The part of a board in which many ranks combine small operands. If each read all the others',
/// cache lines would cross with the square of their number; here they cross in proportion to it.
///
///     ranks  0 1 ... 7   8 9 ... 15   ...     each posts its operand, and counts itself in
///              \ | /       \ | /
///     nodes    node        node       ...     the last to come combines, posts and goes on
///                  \         |       /
///                          top                which every rank waits for
///
/// Nobody waits on the way up, so each rank needs its core only once.
///
/// - A count of arrivals orders the children's posts before the last one's reads.
/// - A node is combined only from children that bear the present stamp.
/// - No rank comes again before it has read the top, so each node needs just one payload.
class board_tree {
 public:
  using word = ordering::atomic<std::uint64_t>;
  static constexpr std::size_t max_payload = 2040;

  /// A child, as its parent sees it.
  struct posting {
    const word* stamp;
    const std::byte* payload;
  };

  static std::size_t bytes_for(int ranks) noexcept { return (ranks - 1) * sizeof(node); }

  board_tree(std::byte* memory, int ranks, tree_path path) noexcept
      : nodes_(reinterpret_cast<node*>(memory)),
        ranks_(ranks),
        path_(std::move(path)),
        top_(posting_of_node(path_.steps.back().node)) {}

  [[nodiscard]] const posting& top() const noexcept { return top_; }

  /// For a rank that has posted under `stamp`. `combine(operands, out)` makes a node's payload.
  /// Returns whether this rank has finished the top.
  template <class PostingOf, class Combine>
  bool climb(std::uint64_t stamp, PostingOf posting_of_rank, Combine combine) const noexcept {
    for (const tree_path::step& step : path_.steps) {
      node& at = nodes_[step.node - ranks_];
      const std::uint64_t arrivals = at.arrivals.fetch_add(1, std::memory_order_acq_rel) + 1;
      if (arrivals % step.child_count != 0) return false;
      std::array<const std::byte*, tree_path::most_children> operands{};
      for (int i = 0; i != step.child_count; ++i) {
        const int child = step.children[i];
        const posting below = child < ranks_ ? posting_of_rank(child) : posting_of_node(child);
        // The ranks disagree about this collective. They all wait, and diagnosis says why.
        if (below.stamp->load(std::memory_order_relaxed) != stamp) return false;
        operands[i] = below.payload;
      }
      combine(std::span(operands.data(), step.child_count), at.payload);
      at.stamp.store(stamp, std::memory_order_release);
    }
    return true;
  }

 private:
  struct node {
    alignas(128) word arrivals;
    alignas(128) word stamp;
    std::byte payload[max_payload];
  };

  [[nodiscard]] posting posting_of_node(int number) const noexcept {
    const node& found = nodes_[number - ranks_];
    return {&found.stamp, found.payload};
  }

  node* nodes_;
  int ranks_;
  tree_path path_;
  posting top_;
};

}  // namespace onward::detail
