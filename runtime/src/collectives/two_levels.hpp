#pragma once

// Collectives among hosts that each have a board. A host's ranks meet on theirs, and only one of
// them, mostly its leader, sends messages. Each is one step of `call`.

#include "collectives/buffers.hpp"
#include "collectives/collective.hpp"

namespace onward::detail::two_levels {

routine barrier(const communicator& comm, const collective& call);
routine broadcast(const communicator& comm, const collective& call, mutable_buffer data, int root);
/// By a predefined reduction. The buffers have no shape.
routine allreduce(const communicator& comm, const collective& call, const_buffer in,
                  mutable_buffer out, const reduction& op);
/// Each host's ranks must be consecutive.
routine allgather(const communicator& comm, const collective& call, const_buffer mine,
                  const blocks<mutable_buffer>& all);

}  // namespace onward::detail::two_levels
