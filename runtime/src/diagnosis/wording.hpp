#pragma once

// The phrases that reports, hints and `onward status` share.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "diagnosis/snapshot.hpp"

namespace onward::detail::diagnosis {

/// "rank 3", or "ranks 0-7, 9, 16-62 in steps of 2". The ranks are in order.
std::string name_ranks(std::span<const int> ranks);
/// The same for one rank, or "any rank".
std::string name_rank(int rank);
/// The same for a process that `rank` names, which may be of another job.
std::string name_peer(const snapshot& rank, int peer);
/// "tag 7" or "any tag".
std::string name_tag(int tag);
/// "1 byte", "3 bytes".
std::string counted(std::uint64_t count, const char* noun);
std::string name_duration(std::uint64_t milliseconds);
/// Also names a window or a file, by the context of its traffic.
std::string name_communicator(const snapshot& rank, std::uint64_t context);
/// "collective 3 on the world communicator".
std::string name_place(const snapshot& rank, const collective_call& call);
/// Whether the tags on this context are the runtime's own, which mean nothing to the user.
bool has_internal_tags(std::uint64_t context) noexcept;
/// Whether it carries one-sided access and epochs, and not a window's collectives.
bool is_window_traffic(std::uint64_t context) noexcept;

/// A line about an operation of `rank`, with the other side called `peer`.
std::string describe(const snapshot& rank, const pending_operation& op, const std::string& peer);
/// The same, with the other side called by its number.
std::string describe(const snapshot& rank, const pending_operation& op);
/// A line about a message that waits at `rank` for a receive.
std::string describe(const snapshot& rank, const envelope& unmatched);

/// What a thread is held up by. An operation of several steps comes as those that it is on.
std::vector<const pending_operation*> obstacles(const snapshot& rank, const blocked_thread& thread);

/// The collective that `op` is, or is a step of; or null.
const collective_call* collective_of(const snapshot& rank, const pending_operation& op) noexcept;

}  // namespace onward::detail::diagnosis
