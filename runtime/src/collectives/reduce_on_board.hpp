#pragma once

// Plans for predefined reductions, which read their operands straight out of the board.

#include <cstring>
#include <memory>
#include <utility>

#include <onward/reduction.hpp>

#include "collectives/board_rounds.hpp"
#include "collectives/buffers.hpp"
#include "observe/thresholds.hpp"

namespace onward::detail {

/// Combines `size` bytes from each rank by the bracketing. Other ranks' operands are at `offset` in
/// their payloads. `out` may be `mine`.
void combine_in_strips(const board& shared, const reduction& op, std::size_t offset,
                       const std::byte* mine, std::byte* out, std::size_t size) noexcept;

/// The buffers have no shape.
struct reduce_operands {
  const std::byte* in;
  std::byte* out;
  std::size_t size;
  const reduction* op;
};

/// Every rank that wants the result combines all the operands itself.
class reduce_whole_plan {
 public:
  reduce_whole_plan(const reduce_operands& operands, int root) noexcept
      : operands_(operands), pieces_{operands.size, board::max_payload}, root_(root) {
    if (pieces_.size > pieces_.piece) pieces_.piece -= pieces_.piece % operands.op->element_size();
  }

  /// Splitting the work costs a second round, which two ranks never win back.
  static bool suits(int ranks, std::size_t size) noexcept {
    return ranks == 2 || size * ranks <= threshold::reduce_whole_on_board;
  }

  static int writer() noexcept { return everyone; }
  [[nodiscard]] int reader() const noexcept { return root_; }
  [[nodiscard]] std::size_t rounds() const noexcept { return pieces_.count(); }
  [[nodiscard]] std::size_t payload_size(std::size_t round) const noexcept {
    return pieces_.length(round);
  }
  void write(std::size_t round, std::byte* payload) const noexcept {
    std::memcpy(payload, operands_.in + pieces_.offset(round), pieces_.length(round));
  }
  [[gnu::always_inline]] void read(std::size_t round, const board& shared) const noexcept {
    const reduction& op = *operands_.op;
    const std::byte* mine = operands_.in + pieces_.offset(round);
    std::byte* out = operands_.out + pieces_.offset(round);
    const std::size_t size = pieces_.length(round);
    if (shared.size() > 2) return combine_in_strips(shared, op, 0, mine, out, size);
    const bool lower = shared.rank() == 0;
    const std::byte* theirs = shared.payload_of(lower ? 1 : 0);
    op.combine(lower ? mine : theirs, lower ? theirs : mine, out, size / op.element_size());
  }

 private:
  reduce_operands operands_;
  pieces pieces_;
  int root_;
};

/// Every rank combines one share of each piece. In each round it hands out the other shares of the
/// next piece, and in the gap between them its result for the one before.
class reduce_shares_plan {
 public:
  /// Ranks other than `root` only pass their shares on, and need no `out`.
  reduce_shares_plan(const reduce_operands& operands, const communicator& comm, int root);

  static int writer() noexcept { return everyone; }
  static int reader() noexcept { return everyone; }
  [[nodiscard]] std::size_t rounds() const noexcept { return pieces_.count() + 1; }
  [[nodiscard]] std::size_t payload_size(std::size_t /*round*/) const noexcept {
    return pieces_.piece;
  }
  void write(std::size_t round, std::byte* payload) noexcept;
  void read(std::size_t round, const board& shared) noexcept;

 private:
  /// Where a rank's share begins and ends within a piece. In a short one, the last are empty.
  [[nodiscard]] std::pair<std::size_t, std::size_t> share(std::size_t piece,
                                                          int rank) const noexcept;
  std::byte* own_result(std::size_t piece) noexcept;

  reduce_operands operands_;
  std::size_t share_size_;
  pieces pieces_;
  int rank_;
  bool gets_result_;
  std::unique_ptr<std::byte[]> spare_;
};

}  // namespace onward::detail
