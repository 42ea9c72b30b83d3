#pragma once

// The collectives of an intercommunicator. The public functions of the same names lead here.

#include <cstddef>
#include <vector>

#include <onward/collectives.hpp>

#include "collectives/record.hpp"

namespace onward::detail::between_groups {

routine barrier(const communicator& comm, call_site site);
routine broadcast(const communicator& comm, mutable_buffer data, int root, call_site site);

// `All` is one buffer of equal blocks, or a pooled_list of blocks.

template <class All>
routine gather(const communicator& comm, const_buffer mine, const All& all, int root,
               call_site site);
template <class All>
routine scatter(const communicator& comm, const All& all, mutable_buffer mine, int root,
                call_site site);
template <class All>
routine allgather(const communicator& comm, const_buffer mine, const All& all, call_site site);
template <class In, class Out>
routine alltoall(const communicator& comm, const In& all_in, const Out& all_out, call_site site);

routine reduce(const communicator& comm, const_buffer in, mutable_buffer out, const reduction& op,
               int root, call_site site);
routine allreduce(const communicator& comm, const_buffer in, mutable_buffer out,
                  const reduction& op, call_site site);
/// The arguments have been checked. Block i is the bytes from offsets[i] to offsets[i + 1].
routine reduce_scatter(const communicator& comm, const_buffer all, std::vector<std::size_t> offsets,
                       mutable_buffer mine, const reduction& op, call_site site);

/// Also a duplicate, a subset or a merge, as `kind` says. A merge puts the lower key's group first.
routine split(const communicator& comm, collective_kind kind, int colour, int key,
              communicator& result, call_site site);

}  // namespace onward::detail::between_groups
