#pragma once

// Plans for reductions, which read their operands straight out of the board.

#include <cstring>
#include <memory>
#include <span>
#include <utility>

#include <onward/reduction.hpp>

#include "collectives/buffers.hpp"
#include "collectives/checks.hpp"
#include "collectives/combiner.hpp"
#include "collectives/plans.hpp"
#include "observe/thresholds.hpp"

namespace onward::detail {

struct reduce_operands {
  /// Operands are combined in strips so short that the partial results stay in the cache. No
  /// element may be longer.
  static constexpr std::size_t strip = 2048;

  /// The buffers have no shape. The user's reduction needs a `guard`.
  reduce_operands(const const_buffer& from, const mutable_buffer& to, const reduction& how,
                  const combiner* guard_or_null = nullptr) noexcept
      : in(static_cast<const std::byte*>(from.data)),
        out(static_cast<std::byte*>(to.data)),
        size(from.size),
        op(&how),
        guard(guard_or_null) {}

  [[gnu::always_inline]] void combine(const void* left, const void* right, void* result,
                                      std::size_t total) const noexcept {
    if (op->calls_user_code()) return (*guard)(left, right, result, total);
    op->combine(left, right, result, elements_in(total, *op));
  }
  /// Combines two or more by the bracketing. `result` may be one of them.
  void combine_all(std::span<const std::byte* const> all, std::byte* result,
                   std::size_t total) const noexcept;
  /// The same for all ranks. The others' operands are at `offset` in their payloads.
  [[gnu::always_inline]] void combine_posted(const board& shared, std::size_t offset,
                                             const std::byte* mine, std::byte* result,
                                             std::size_t total) const noexcept {
    if (shared.size() > 2) return combine_many_posted(shared, offset, mine, result, total);
    const bool lower = shared.rank() == 0;
    const std::byte* theirs = shared.payload_of(lower ? 1 : 0) + offset;
    combine(lower ? mine : theirs, lower ? theirs : mine, result, total);
  }

  const std::byte* in;
  std::byte* out;
  std::size_t size;
  const reduction* op;
  const combiner* guard;

 private:
  void combine_many_posted(const board& shared, std::size_t offset, const std::byte* mine,
                           std::byte* result, std::size_t total) const noexcept;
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
  void combine(std::span<const std::byte* const> below, std::byte* out) const noexcept {
    operands.combine_all(below, out, operands.size);
  }
  void read(std::size_t /*round*/, const board& shared) const noexcept {
    std::memcpy(operands.out, shared.top(), operands.size);
  }

  reduce_operands operands;
};

/// In one round, every rank posts the others' blocks and combines its own, which starts at
/// `offset`.
struct reduce_scatter_plan : signal_plan<everyone, everyone> {
  [[nodiscard]] std::size_t payload_size(std::size_t /*round*/) const noexcept {
    return operands.size;
  }
  void write(std::size_t /*round*/, std::byte* payload) const noexcept {
    const std::size_t end = offset + length;
    std::memcpy(payload, operands.in, offset);
    std::memcpy(payload + end, operands.in + end, operands.size - end);
  }
  void read(std::size_t /*round*/, const board& shared) const noexcept {
    if (length != 0)
      operands.combine_posted(shared, offset, operands.in + offset, operands.out, length);
  }

  reduce_operands operands;
  std::size_t offset;
  std::size_t length;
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
    const std::size_t offset = pieces_.offset(round);
    operands_.combine_posted(shared, 0, operands_.in + offset, operands_.out + offset,
                             pieces_.length(round));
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
