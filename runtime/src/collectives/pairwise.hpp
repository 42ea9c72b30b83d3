#pragma once

// Gathers, scatters and alltoalls whose blocks go straight from each sender to its receiver. Only
// the two ranks of a pair need know their block's size, and a block may be sent from the place
// where its answer goes.

#include <optional>

#include "collectives/board_wait.hpp"
#include "collectives/buffers.hpp"

namespace onward::detail {

struct pairwise_blocks {
  /// A root, or no_root for every rank.
  int sender;
  int receiver;
  /// A block for each rank; or only one, where the other side is a root.
  const blocks<const_buffer>& in;
  const blocks<mutable_buffer>& out;

  [[nodiscard]] const_buffer sent_to(int rank) const noexcept {
    return in[receiver == no_root ? rank : 0];
  }
  [[nodiscard]] mutable_buffer received_from(int rank) const noexcept {
    return out[sender == no_root ? rank : 0];
  }
  [[nodiscard]] bool has(int from, int to) const noexcept {
    return (sender == no_root || sender == from) && (receiver == no_root || receiver == to);
  }
  void copy_own(int rank) const noexcept {
    if (has(rank, rank)) copy_unless_in_place(sent_to(rank), received_from(rank));
  }
};

routine exchange_by_messages(const communicator& comm, const collective& call, pairwise_blocks all);

/// What no board has settled.
struct blocks_left {
  pooled_list<outgoing_block> outgoing;
  pooled_list<incoming_block> incoming;
  /// The first sender of a wrong size, and that size.
  std::optional<std::pair<int, std::size_t>> wrong;
};

/// One round, in which each part holds the size of its block, and the block if it fits. Longer ones
/// follow as messages.
class sized_parts_plan {
 public:
  static constexpr bool writes_parts = true;

  explicit sized_parts_plan(const pairwise_blocks& all) noexcept : all_(all) {}

  [[nodiscard]] int writer() const noexcept { return all_.sender; }
  [[nodiscard]] int reader() const noexcept { return all_.receiver; }
  static std::size_t rounds() noexcept { return 1; }
  static std::size_t payload_size(std::size_t /*round*/) noexcept { return board::max_payload; }
  void write(std::size_t round, const board& shared) noexcept;
  void read(std::size_t round, const board& shared) noexcept;
  [[nodiscard]] bool has_sequel() const noexcept {
    return !left_.outgoing.empty() || !left_.incoming.empty() || left_.wrong;
  }
  routine sequel(const collective& call);

 private:
  pairwise_blocks all_;
  blocks_left left_;
};

/// A description for run.hpp.
struct pairwise_call {
  [[nodiscard]] pairwise_blocks all() const noexcept { return {sender, receiver, in, out}; }

  template <class Use>
  auto on_board(const communicator& /*comm*/, Use use) const {
    return use(sized_parts_plan(all()));
  }
  routine by_messages(const communicator& comm, const collective& call) const {
    return exchange_by_messages(comm, call, all());
  }

  collective_terms terms;
  int sender;
  int receiver;
  blocks<const_buffer> in;
  blocks<mutable_buffer> out;
};

}  // namespace onward::detail
