#pragma once

// The collectives of collectives.hpp that take lists, for callers that make those in the pool.

#include <onward/collectives.hpp>
#include <onward/detail/pool.hpp>

namespace onward::detail {

ONWARD_API routine gather(const communicator& comm, const_buffer mine,
                          pooled_list<mutable_buffer>&& all, int root, call_site site = {});
ONWARD_API routine scatter(const communicator& comm, pooled_list<const_buffer>&& all,
                           mutable_buffer mine, int root, call_site site = {});
ONWARD_API routine allgather(const communicator& comm, const_buffer mine,
                             pooled_list<mutable_buffer>&& all, call_site site = {});
ONWARD_API routine alltoall(const communicator& comm, pooled_list<const_buffer>&& all_in,
                            pooled_list<mutable_buffer>&& all_out, call_site site = {});
ONWARD_API routine exchange_with_neighbours(const communicator& comm,
                                            pooled_list<outgoing_block>&& outgoing,
                                            pooled_list<incoming_block>&& incoming,
                                            call_site site = {});
ONWARD_API routine reduce_scatter(const communicator& comm, const_buffer all,
                                  pooled_list<std::size_t>&& sizes, mutable_buffer mine,
                                  const reduction& op, call_site site = {});

}  // namespace onward::detail
