#pragma once

#include <cstddef>
#include <vector>

#include <onward/communicator.hpp>
#include <onward/reduction.hpp>
#include <onward/routine.hpp>

// Operations that every rank of a communicator takes part in.
//
// Every rank must start the same collectives in the same order, with the same root and sizes. Any
// number may be in flight. Calls that disagree never exchange data: they fail, or they wait and
// are reported as a deadlock. An argument that is wrong in itself throws at once.
//
// A rank's collective is done when it owes its peers nothing; they may not be done yet. Until
// then its buffers, and their layouts, must stay alive. It keeps its own copy of all else.
//
// A buffer named `all` holds one block for each rank, in rank order: either as equal parts of one
// buffer, or as a vector. Where only the root uses a buffer, the others may leave it empty. To
// work in place, pass the same memory as input and output; they may not overlap in any other way.
//
// On an intercommunicator, each group gets what the other gives, and `all` holds a block for each
// remote rank. A root passes this_root, the rest of its group null_peer, and the other group the
// root's rank. There are no scans, neighbours or work in place.

namespace onward {

inline constexpr int this_root = -3;

ONWARD_API routine barrier(const communicator& comm, call_site site = call_site::here());

ONWARD_API routine broadcast(const communicator& comm, const mutable_buffer& data, int root,
                             call_site site = call_site::here());

ONWARD_API routine gather(const communicator& comm, const_buffer mine, mutable_buffer all, int root,
                          call_site site = call_site::here());
ONWARD_API routine gather(const communicator& comm, const_buffer mine,
                          std::vector<mutable_buffer> all, int root,
                          call_site site = call_site::here());

ONWARD_API routine scatter(const communicator& comm, const_buffer all, mutable_buffer mine,
                           int root, call_site site = call_site::here());
ONWARD_API routine scatter(const communicator& comm, std::vector<const_buffer> all,
                           mutable_buffer mine, int root, call_site site = call_site::here());

ONWARD_API routine allgather(const communicator& comm, const_buffer mine, mutable_buffer all,
                             call_site site = call_site::here());
ONWARD_API routine allgather(const communicator& comm, const_buffer mine,
                             std::vector<mutable_buffer> all, call_site site = call_site::here());

/// Block j of rank i's `all_in` becomes block i of rank j's `all_out`.
ONWARD_API routine alltoall(const communicator& comm, const_buffer all_in, mutable_buffer all_out,
                            call_site site = call_site::here());
ONWARD_API routine alltoall(const communicator& comm, std::vector<const_buffer> all_in,
                            std::vector<mutable_buffer> all_out,
                            call_site site = call_site::here());

struct outgoing_block {
  const_buffer data;
  int to;
};
struct incoming_block {
  mutable_buffer data;
  int from;
};

/// An all-to-all between neighbours only. Several blocks between one pair match in list order.
ONWARD_API routine exchange_with_neighbours(const communicator& comm,
                                            std::vector<outgoing_block> outgoing,
                                            std::vector<incoming_block> incoming,
                                            call_site site = call_site::here());

// Reductions keep the operands in rank order. reduce, allreduce and reduce_scatter also bracket
// them in one way that depends on the number of ranks alone, so a floating-point sum has the same
// bits on every rank, on every run, and wherever the ranks are placed.

ONWARD_API routine reduce(const communicator& comm, const const_buffer& in,
                          const mutable_buffer& out, const reduction& op, int root,
                          call_site site = call_site::here());
ONWARD_API routine allreduce(const communicator& comm, const const_buffer& in,
                             const mutable_buffer& out, const reduction& op,
                             call_site site = call_site::here());

/// Rank i gets block i of the result. `mine` may overlap `all` in any way.
ONWARD_API routine reduce_scatter(const communicator& comm, const_buffer all, mutable_buffer mine,
                                  const reduction& op, call_site site = call_site::here());
/// The same, where block i has sizes[i] bytes.
ONWARD_API routine reduce_scatter(const communicator& comm, const_buffer all,
                                  std::vector<std::size_t> sizes, mutable_buffer mine,
                                  const reduction& op, call_site site = call_site::here());

/// Rank i gets the reduction over ranks 0 to i.
ONWARD_API routine inclusive_scan(const communicator& comm, const const_buffer& in,
                                  const mutable_buffer& out, const reduction& op,
                                  call_site site = call_site::here());
/// Rank i gets the reduction over ranks 0 to i - 1. Rank 0's `out` is not used.
ONWARD_API routine exclusive_scan(const communicator& comm, const const_buffer& in,
                                  const mutable_buffer& out, const reduction& op,
                                  call_site site = call_site::here());

// New communicators. `result` is assigned when the routine is done, and must live until then.

ONWARD_API routine duplicate(const communicator& comm, communicator& result,
                             call_site site = call_site::here());

/// One communicator for each colour, ordered by key and then by rank. A rank with a negative
/// colour gets the null communicator, as does one whose colour the remote group lacks.
ONWARD_API routine split(const communicator& comm, int colour, int key, communicator& result,
                         call_site site = call_site::here());

/// The ranks that share memory with this one: those on its host, unless ONWARD_TRANSPORTS leaves
/// out shm.
ONWARD_API routine split_by_host(const communicator& comm, int key, communicator& result,
                                 call_site site = call_site::here());

/// The given ranks of `comm`, in that order. Ranks may pass different lists if these are disjoint.
/// A rank that is not in its own list gets the null communicator.
ONWARD_API routine subset(const communicator& comm, std::vector<int> ranks, communicator& result,
                          call_site site = call_site::here());

/// Like subset(), but only the listed ranks call it. `tag` tells apart calls that are in flight
/// together.
ONWARD_API routine subset_among_members(const communicator& comm, std::vector<int> ranks, int tag,
                                        communicator& result, call_site site = call_site::here());

/// Both groups of an intercommunicator as one, with that which passes `high` last.
ONWARD_API routine merge(const communicator& comm, bool high, communicator& result,
                         call_site site = call_site::here());

/// These start the collective of the same name, wait for it, and throw if it fails. They match
/// that form on other ranks, and within a host they save the cost of a routine.
namespace blocking {

ONWARD_API void barrier(const communicator& comm, call_site site = call_site::here());
ONWARD_API void broadcast(const communicator& comm, const mutable_buffer& data, int root,
                          call_site site = call_site::here());
ONWARD_API void reduce(const communicator& comm, const const_buffer& in, const mutable_buffer& out,
                       const reduction& op, int root, call_site site = call_site::here());
ONWARD_API void allreduce(const communicator& comm, const const_buffer& in,
                          const mutable_buffer& out, const reduction& op,
                          call_site site = call_site::here());
ONWARD_API void allgather(const communicator& comm, const const_buffer& mine,
                          const mutable_buffer& all, call_site site = call_site::here());
ONWARD_API void alltoall(const communicator& comm, const const_buffer& all_in,
                         const mutable_buffer& all_out, call_site site = call_site::here());
ONWARD_API void inclusive_scan(const communicator& comm, const const_buffer& in,
                               const mutable_buffer& out, const reduction& op,
                               call_site site = call_site::here());
ONWARD_API void exclusive_scan(const communicator& comm, const const_buffer& in,
                               const mutable_buffer& out, const reduction& op,
                               call_site site = call_site::here());

}  // namespace blocking

namespace detail {

/// A communicator of the same ranks, whose collectives have an order of their own. It costs no
/// message, and reports and revocation treat it as a part of `comm`. Unless the whole job has asked
/// for it, and `comm` lies within the job, this is `comm` itself.
ONWARD_API const communicator& second_order_of(const communicator& comm);

}  // namespace detail

}  // namespace onward
