#pragma once

#include <bit>

namespace onward::detail {

/// The one way in which reductions bracket their operands, whatever the algorithm: a perfect binary
/// tree with the ranks in order at its leaves. There are more ranks than leaves unless their number
/// is a power of two, so the first few leaves each stand for a pair of neighbours.
class bracketing {
 public:
  explicit bracketing(int ranks) noexcept
      : leaves_(static_cast<int>(std::bit_floor(static_cast<unsigned>(ranks)))),
        pairs_(ranks - leaves_) {}

  [[nodiscard]] int leaves() const noexcept { return leaves_; }
  [[nodiscard]] bool is_pair(int leaf) const noexcept { return leaf < pairs_; }
  [[nodiscard]] int leaf_of(int rank) const noexcept {
    return rank < 2 * pairs_ ? rank / 2 : rank - pairs_;
  }
  /// For leaves(), the number of ranks.
  [[nodiscard]] int first_rank(int leaf) const noexcept {
    return is_pair(leaf) ? 2 * leaf : leaf + pairs_;
  }

  /// The rank that gathers the result of `width` leaves from `first`: `root` if it is among them.
  [[nodiscard]] int holder(int first, int width, int root) const noexcept {
    const int lowest = first_rank(first);
    return root >= lowest && root < first_rank(first + width) ? root : lowest;
  }

 private:
  int leaves_;
  int pairs_;
};

}  // namespace onward::detail
