#pragma once

// Every size or count at which Onward changes from one way of doing something to another. They were
// chosen by measurement on two cores; counters.hpp shows which way a program's calls take.

#include <cstddef>

namespace onward::detail::threshold {

inline constexpr std::size_t kib = 1024;

// Collectives by messages.

/// A reduction of this many bytes halves its operands, rather than sending them whole.
inline constexpr std::size_t reduce_by_halving = 32 * kib;
/// A longer broadcast goes down a binary tree in pieces of this size.
inline constexpr std::size_t broadcast_piece = 256 * kib;
/// From this block size an allgather goes round a ring, rather than in doubling steps.
inline constexpr std::size_t allgather_ring = 16 * kib;
/// A gather or scatter uses a tree above so many ranks, for blocks up to this size.
inline constexpr int gather_tree_ranks = 8;
inline constexpr std::size_t gather_tree_block = 2 * kib;
/// An alltoall forwards blocks in hops above so many ranks, for blocks up to this size.
inline constexpr int alltoall_hops_ranks = 7;
inline constexpr std::size_t alltoall_hops_block = 512;

// Collectives in shared memory.

/// A board costs two collectives and a mapping, which a short-lived communicator would not repay.
inline constexpr int collectives_before_board = 8;
/// Up to this many bytes from all ranks together, each rank combines all the operands itself.
inline constexpr std::size_t reduce_whole_on_board = 32 * kib;

// One-sided access.

/// With so many accesses under way, the start of another waits for half of them.
inline constexpr std::size_t launched_accesses = 2048;

}  // namespace onward::detail::threshold
