#pragma once

// Plans for reductions, which read their operands straight out of the board.

#include <cstring>
#include <memory>
#include <span>
#include <utility>

#include <onward/reduction.hpp>

#include "collectives/buffers.hpp"
#include "collectives/combiner.hpp"
#include "collectives/plans.hpp"
#include "observe/thresholds.hpp"

namespace onward::detail {

struct reduce_operands {
  /// Operands are combined in strips so short that the partial results stay in the cache. No
  /// element may be longer.
  static constexpr std::size_t strip = 2048;

  /// The buffers have no shape.
  reduce_operands(collective_kind in_call, const const_buffer& from, const mutable_buffer& to,
                  const reduction& how) noexcept
      : in(static_cast<const std::byte*>(from.data)),
        out(static_cast<std::byte*>(to.data)),
        size(from.size),
        op(&how),
        kind(in_call) {}

  /// These throw if the user's function does.
  [[gnu::always_inline]] void combine(const void* left, const void* right, void* result,
                                      std::size_t total) const {
    apply_reduction(kind, *op, left, right, result, total);
  }
  /// Combines two or more by the bracketing. `result` may be one of them.
  void combine_all(std::span<const std::byte* const> all, std::byte* result,
                   std::size_t total) const;
  /// The same for all ranks. The others' operands are at `offset` in their payloads.
  [[gnu::always_inline]] void combine_posted(const board& shared, std::size_t offset,
                                             const std::byte* mine, std::byte* result,
                                             std::size_t total) const {
    if (shared.size() > 2) return combine_many_posted(shared, offset, mine, result, total);
    const bool lower = shared.rank() == 0;
    const std::byte* theirs = shared.payload_of(lower ? 1 : 0) + offset;
    combine(lower ? mine : theirs, lower ? theirs : mine, result, total);
  }

  const std::byte* in;
  std::byte* out;
  std::size_t size;
  const reduction* op;
  collective_kind kind;

 private:
  void combine_many_posted(const board& shared, std::size_t offset, const std::byte* mine,
                           std::byte* result, std::size_t total) const;
};

/// A small allreduce among many ranks, by a predefined reduction.
struct reduce_tree_plan : signal_plan<everyone, everyone> {
  static bool suits(int ranks, std::size_t size, int root) noexcept {
    return ranks > threshold::board_tree_ranks && size <= board_tree::max_payload &&
           root == everyone;
  }

  [[nodiscard]] std::size_t payload_size(std::size_t /*round*/) const noexcept {
    return operands.size;
  }
  void write(std::size_t /*round*/, std::byte* payload) const noexcept {
    std::memcpy(payload, operands.in, operands.size);
  }
  /// Integers neither round nor have two zeros.
  [[nodiscard]] bool any_order() const noexcept {
    return operands.op->type() <= scalar_type::boolean && operands.op->commutative();
  }
  void combine(std::span<const std::byte* const> below, std::byte* out) const noexcept {
    operands.combine_all(below, out, operands.size);
  }
  void read(std::size_t /*round*/, const board& shared) const noexcept {
    std::memcpy(operands.out, shared.top(), operands.size);
  }

  reduce_operands operands;
};

/// Every rank that wants the result combines all the operands itself.
class reduce_whole_plan : public gathering_plan {
 public:
  reduce_whole_plan(const reduce_operands& operands, int root) noexcept
      : gathering_plan(operands.size, root), operands_(operands) {
    if (pieces_.size > pieces_.piece) pieces_.piece -= pieces_.piece % operands.op->element_size();
  }

  /// Splitting the work costs a second round, which two ranks never win back.
  static bool suits(int ranks, std::size_t size) noexcept {
    return ranks == 2 || size * ranks <= threshold::reduce_whole_on_board;
  }

  void write(std::size_t round, std::byte* payload) const noexcept {
    std::memcpy(payload, operands_.in + pieces_.offset(round), pieces_.length(round));
  }
  [[gnu::always_inline]] void read(std::size_t round, const board& shared) const {
    const std::size_t offset = pieces_.offset(round);
    operands_.combine_posted(shared, 0, operands_.in + offset, operands_.out + offset,
                             pieces_.length(round));
  }

 private:
  reduce_operands operands_;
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
