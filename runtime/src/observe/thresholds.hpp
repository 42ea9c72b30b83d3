#pragma once

// Every size or count at which Onward changes from one way of doing something to another. They were
// chosen by measurement on two cores; counters.hpp shows which way a program's calls take.

#include <cstddef>

namespace onward::detail::threshold {

inline constexpr std::size_t kib = 1024;

// Messages in shared memory.

/// So many ranks may have a ring to any one, which bounds its memory and its poll. The others share
/// its mailbox, of so many bytes.
inline constexpr unsigned rings_to_a_rank = 15;
inline constexpr std::size_t mailbox = 256 * kib;
/// The bytes for bodies in each ring and each shuttle: where every pair can have them, and where
/// not.
inline constexpr std::size_t large_ring = 256 * kib;
inline constexpr std::size_t small_ring = 64 * kib;
/// Where not every pair can have a ring, one goes to a peer that gets so many of a rank's short
/// letters, which are the frames in mailboxes, within one period.
inline constexpr unsigned letters_for_a_ring = 16;
inline constexpr unsigned letters_in_a_period = 512;
inline constexpr std::size_t short_letter = 4 * kib;
/// After so many fences for each rank of the host that find nobody asleep, a waker waives them.
inline constexpr std::size_t vain_fences = 256;
/// A writer asks for all the cache lines of a body up to this size before it copies,
inline constexpr std::size_t body_write_ahead = 2 * kib;
/// and up to this size for those of a later body too.
inline constexpr std::size_t streamed_body = 256;
/// A reader asks for so much of a body before it matches the frame.
inline constexpr std::size_t body_read_ahead = kib;
/// A rank that has passed a baton pauses so many times before it looks for the answer.
inline constexpr int fewest_baton_pauses = 2;
inline constexpr int most_baton_pauses = 12;
/// One whose frame in the baton has crossed its peer's sends so many in the ring instead.
inline constexpr unsigned char baton_rest = 64;
/// From this size, cross-memory attach is timed against the ring.
inline constexpr std::size_t attach_on_trial = 128 * kib;
/// From this size the sender may copy half. Less would stay in its cache, which costs the receiver
/// more than a copy does, and after the timing has ended.
inline constexpr std::size_t attach_in_halves = 2048 * kib;
/// Cross-memory attach copies so much in one system call.
inline constexpr std::size_t attach_piece = 256 * kib;

// Eager messages.

/// In a job of any size, so many peers can have the eager credit that they would have in a job of
/// their own: the neighbours of a stencil in three dimensions.
inline constexpr int busy_peers = 26;

// Messages by RDMA.

/// From these sizes a buffer is registered, rather than copied. A registration takes some 16 us,
/// which each side pays in turn for every message unless it is kept. That is the time to copy a few
/// hundred KiB.
inline constexpr std::size_t register_if_kept = 32 * kib;
inline constexpr std::size_t register_for_one_use = 256 * kib;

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
/// Above so many ranks, barriers and small reductions meet in a tree.
inline constexpr int board_tree_ranks = 8;
/// A scan uses the board up to so many ranks, and this size.
inline constexpr int scan_on_board_ranks = 16;
inline constexpr std::size_t scan_on_board = 2 * kib;
/// An allreduce goes through the hosts' leaders if no message of theirs can be longer than this.
inline constexpr std::size_t partial_results = 256 * kib;

// One-sided access.

/// With so many accesses under way, the start of another waits for half of them.
inline constexpr std::size_t launched_accesses = 2048;
/// An access goes by RDMA or cross-memory attach if its target has at most so many runs, or runs
/// this long on average.
inline constexpr std::size_t few_runs = 64;
inline constexpr std::size_t long_run = 512;
/// Accesses up to this size are gathered, in batches of so many bytes.
inline constexpr std::size_t batched_access = 2 * kib;
inline constexpr std::size_t window_batch = 8 * kib;
/// An origin waits so long at its target's desk. If that is in vain, so many batches go straight to
/// cross-memory attach: the first time, and then while it stays in vain.
inline constexpr int desk_patience_us = 4;
inline constexpr unsigned desk_short_skip = 16;
inline constexpr unsigned desk_long_skip = 256;
/// A window of up to so many ranks makes all its RDMA connections when it is created.
inline constexpr int window_connects_at_once = 64;

}  // namespace onward::detail::threshold
