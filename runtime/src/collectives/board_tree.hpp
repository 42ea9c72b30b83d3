#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "collectives/bracketing.hpp"
#include "support/ordering.hpp"

namespace onward::detail {

/// The part of a board in which many ranks combine small operands. If each read all the others',
/// cache lines would cross with the square of their number; here they cross in proportion to it.
///
///     ranks  0 1 ... 7   8 9 ... 15   ...     each posts its operand, and counts itself in
///              \ | /       \ | /
///     nodes    node        node       ...     the last to come combines, posts and goes on
///                  \         |       /
///                          top                which every rank waits for
///
/// Nobody waits on the way up, so each rank needs its core only once. The nodes are subtrees of the
/// bracketing, and so hold neighbouring ranks, which launchers place in the same cache.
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

  static std::size_t bytes_for(int ranks) noexcept { return (ranks / 4 + 1) * sizeof(node); }

  board_tree(std::byte* memory, int ranks) noexcept
      : nodes_(reinterpret_cast<node*>(memory)), brackets_(ranks), top_(nodes_) {
    for (int width = nodes_above(brackets_.leaves()); width != 1; width = nodes_above(width)) {
      top_ += width;
    }
  }

  [[nodiscard]] posting top() const noexcept { return {&top_->stamp, top_->payload}; }

  /// For a rank that has posted under `stamp`. `combine(operands, out)` makes a node's payload.
  /// Returns whether this rank has finished the top.
  template <class PostingOf, class Combine>
  bool climb(int rank, std::uint64_t stamp, PostingOf posting_of, Combine combine) const noexcept {
    int width = brackets_.leaves();
    int index = brackets_.leaf_of(rank) / fan_in;
    const int first = brackets_.first_rank(index * fan_in);
    const int end = brackets_.first_rank(std::min(width, (index + 1) * fan_in));
    const auto rank_below = [&](int child) { return posting_of(first + child); };
    if (!arrive(nodes_[index], end - first, stamp, rank_below, combine)) return false;

    for (node* row = nodes_; (width = nodes_above(width)) != 1; row += width) {
      index /= fan_in;
      const auto node_below = [&](int child) {
        const node& below = row[index * fan_in + child];
        return posting{&below.stamp, below.payload};
      };
      if (!arrive(row[width + index], std::min(width, fan_in), stamp, node_below, combine)) {
        return false;
      }
    }
    return true;
  }

 private:
  static constexpr int fan_in = 8;

  struct node {
    alignas(128) word arrivals;
    alignas(128) word stamp;
    std::byte payload[max_payload];
  };

  static int nodes_above(int width) noexcept { return std::max(1, width / fan_in); }

  template <class Child, class Combine>
  static bool arrive(node& at, int children, std::uint64_t stamp, Child child,
                     Combine combine) noexcept {
    if ((at.arrivals.fetch_add(1, std::memory_order_acq_rel) + 1) % children != 0) return false;
    std::array<const std::byte*, 2 * fan_in> operands{};  // A leaf may be a pair of ranks.
    for (int i = 0; i != children; ++i) {
      const posting below = child(i);
      // The ranks disagree about this collective. They all wait, and diagnosis says why.
      if (below.stamp->load(std::memory_order_relaxed) != stamp) return false;
      operands[i] = below.payload;
    }
    combine(std::span(operands.data(), children), at.payload);
    at.stamp.store(stamp, std::memory_order_release);
    return true;
  }

  node* nodes_;  // Row after row, from the bottom.
  bracketing brackets_;
  node* top_;
};

}  // namespace onward::detail
