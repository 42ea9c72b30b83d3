#pragma once

// The algorithms that other collectives are built from. Each is one step of `call`, and what it
// takes by reference must outlive it.

#include "collectives/buffers.hpp"
#include "collectives/collective.hpp"

namespace onward::detail {

/// Only the leaders call it.
routine barrier_among_leaders(const communicator& comm, const collective& call);

/// Sends `data` down a tree, in pieces of at most `piece` bytes.
routine broadcast_down(const communicator& comm, const collective& call, const tree_links& tree,
                       mutable_buffer data, std::size_t piece = SIZE_MAX);

routine broadcast_by_messages(const communicator& comm, const collective& call, mutable_buffer data,
                              int root);

/// The buffers have no shape. With no_root, every rank gets the result.
routine reduce_by_messages(const communicator& comm, const collective& call, const_buffer in,
                           mutable_buffer out, const reduction& op, int root);

/// Block i of `all` is the bytes from offsets[i] to offsets[i + 1].
routine reduce_scatter_by_messages(const communicator& comm, const collective& call,
                                   const_buffer all, std::vector<std::size_t> offsets,
                                   mutable_buffer mine, const reduction& op);

/// This rank's block is in place already. With `among`, only those ranks take part.
routine allgather_by_messages(const communicator& comm, const collective& call,
                              const blocks<mutable_buffer>& all, std::span<const int> among = {});

}  // namespace onward::detail
