#include "collectives/board_tree.hpp"

#include <algorithm>

#include "collectives/bracketing.hpp"

namespace onward::detail {
namespace {

constexpr int fan_in = 8;

struct subtree {
  cache_place place;
  int top;
  bool holds_own_rank;
};

/// Joins the subtrees whose places agree furthest first, at most `widest` in a node.
tree_path join_by_places(std::span<const cache_place> places, int rank, std::ptrdiff_t widest) {
  const int ranks = static_cast<int>(places.size());
  std::vector<subtree> row(ranks);
  for (int each = 0; each != ranks; ++each) row[each] = {places[each], each, each == rank};
  std::ranges::stable_sort(row, {}, &subtree::place);

  tree_path path;
  int next_node = ranks;
  const auto join = [&](std::span<const subtree> below) -> subtree {
    if (below.size() == 1) return below.front();
    tree_path::step step{next_node++, static_cast<int>(below.size()), {}};
    std::ranges::transform(below, step.children.begin(), &subtree::top);
    const bool own = std::ranges::any_of(below, &subtree::holds_own_rank);
    if (own) path.steps.push_back(step);
    return {below.front().place, step.node, own};
  };

  for (std::size_t depth = cache_place{}.size(); row.size() != 1;) {
    std::vector<subtree> above;
    for (auto first = row.begin(); first != row.end();) {
      const auto end = std::find_if(first, row.end(), [&](const subtree& other) {
        return !std::equal(other.place.begin(), other.place.begin() + depth, first->place.begin());
      });
      for (auto nodes = (end - first + widest - 1) / widest; nodes != 0; --nodes) {
        const auto count = (end - first) / nodes;
        above.push_back(join({first, first + count}));
        first += count;
      }
    }
    if (above.size() == row.size()) --depth;
    row = std::move(above);
  }
  return path;
}

}  // namespace

tree_path tree_path::by_bracketing(int ranks, int rank) {
  const bracketing brackets(ranks);
  std::vector<cache_place> places(ranks);
  for (int each = 0; each != ranks; ++each) {
    const std::uint32_t lowest_node = brackets.leaf_of(each) / fan_in;
    places[each] = {lowest_node / fan_in, lowest_node};
  }
  static_assert(2 * fan_in <= most_children, "a leaf may be a pair of ranks");
  return join_by_places(places, rank, most_children);
}

tree_path tree_path::by_caches(std::span<const cache_place> places, int rank) {
  return join_by_places(places, rank, fan_in);
}

}  // namespace onward::detail
