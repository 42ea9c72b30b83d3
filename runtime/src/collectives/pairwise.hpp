#pragma once

#include "collectives/buffers.hpp"
#include "collectives/collective.hpp"

namespace onward::detail {

/// The blocks that go between different ranks in a gather, a scatter or an alltoall. Only the two
/// ranks of a pair need know their block's size.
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
    return from != to && (sender == no_root || sender == from) &&
           (receiver == no_root || receiver == to);
  }
};

/// Moves them straight from each sender to its receiver: by messages, or on the call's board as far
/// as they fit. A block may be sent from the place where its answer goes.
routine exchange_directly(const communicator& comm, const collective& call, pairwise_blocks all);

}  // namespace onward::detail
