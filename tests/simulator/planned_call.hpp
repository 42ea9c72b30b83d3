#pragma once

#include <cstddef>
#include <cstdint>

#include <onward/collectives.hpp>

#include "simulator/words.hpp"

namespace onward::simulator {

enum class call_kind : std::uint8_t {
  barrier,
  broadcast,
  reduce,
  allreduce,
  inclusive_scan,
  exclusive_scan,
  reduce_scatter,
  gather,
  scatter,
  allgather,
  alltoall,
  neighbours,
  shift,  ///< Plain messages, from each rank to the next.
  duplicate,
  split,
  subset,
  subset_among_members,
  window,
  count
};

struct planned_call {
  call_kind kind;
  int root;           ///< Modulo the size.
  std::size_t count;  ///< Of the words in a block.
};

/// What one rank puts into one call, and what it must get if that succeeds. No two calls share
/// data, so what is left of an earlier one cannot pass for a result.
class operands {
 public:
  operands(const communicator& comm, const planned_call& call, int serial, const reduction& sum);

  /// The call as a coroutine, or as the MPI layer makes a blocking one, which throws if it fails.
  routine start();
  void block();

  [[nodiscard]] bool right() const { return out_ == expected_; }
  /// Whether block() has sent its message with no operation.
  [[nodiscard]] bool sent_at_once() const noexcept { return sent_at_once_; }

  /// What `from` has for `to`.
  [[nodiscard]] words part(int from, int to) const;

 private:
  static constexpr int each = -1;

  [[nodiscard]] words input() const;
  [[nodiscard]] words result() const;
  [[nodiscard]] words all(int from, int to) const;
  [[nodiscard]] words total(int ranks, int to) const;
  [[nodiscard]] int next() const noexcept { return (comm_.rank() + 1) % comm_.size(); }
  [[nodiscard]] int previous() const noexcept {
    return (comm_.rank() + comm_.size() - 1) % comm_.size();
  }
  static routine shift(const communicator& comm, operands& data);
  void shift_and_wait();

  const communicator& comm_;
  const reduction& sum_;
  call_kind kind_;
  std::size_t count_;
  int serial_;
  int root_;
  words in_;
  words expected_;
  words out_;
  bool sent_at_once_ = false;
};

}  // namespace onward::simulator
