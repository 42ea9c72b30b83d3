#pragma once

// The phrases that reports, the checker, the profile and `onward` share.

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>

#include "diagnosis/snapshot.hpp"

namespace onward::detail::diagnosis {

/// "rank 3", or "ranks 0-7, 9, 16-62 in steps of 2". The ranks are in order.
std::string name_ranks(std::span<const int> ranks);
std::string name_ranks(const std::set<int>& ranks);
/// The same for one rank, or "any rank".
std::string name_rank(int rank);
/// The same for a process that `rank` names, which may be of another job.
std::string name_peer(const snapshot& rank, int peer);
/// "tag 7" or "any tag".
std::string name_tag(int tag);
/// "1 byte", "3 bytes".
std::string counted(std::uint64_t count, const char* noun);
std::string name_duration(std::uint64_t milliseconds);
/// Breaks a paragraph into indented lines that fit a screen.
std::string wrap(std::string_view paragraph, std::size_t indent = 2);
/// Also names a window or a file, by the context of its traffic.
std::string name_communicator(const snapshot& rank, std::uint64_t context);
/// "collective 3 on the world communicator".
std::string name_collective(const snapshot& rank, const collective_call& call);

/// A line about an operation of `rank`, with the other side called `peer`.
std::string describe(const snapshot& rank, const pending_operation& op, const std::string& peer);
/// The same, with the other side called by its number.
std::string describe(const snapshot& rank, const pending_operation& op);
/// A line about a message that waits at `rank` for a receive.
std::string describe(const snapshot& rank, const envelope& unmatched);

}  // namespace onward::detail::diagnosis
