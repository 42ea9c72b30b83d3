#pragma once

// New communicators of processes that have no communicator in common. All of it blocks.

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "instance/other_jobs.hpp"

namespace onward::detail {

/// Sends a text to the other group's leader, and returns the one that it sends.
using leader_link = std::function<std::string(std::string_view ours)>;

/// A link by messages. Both leaders pass the same `occasion` and `tag`, which tell it from others.
leader_link link_by_messages(communicator_table& table, peer_id other, std::uint64_t occasion,
                             int tag, call_site site);

/// An intercommunicator of `local` and another group that calls this too. Only the leader calls
/// `reach`. If that throws, every rank of `local` throws its text under errc::invalid_argument.
communicator meet(other_jobs& others, const communicator& local, int leader,
                  const std::function<leader_link()>& reach, const char* operation, call_site site);

/// What the members of `group`, and no others, call. It needs no parent.
communicator meet_members(communicator_table& table, const process_group& group,
                          std::string_view tag, call_site site);

}  // namespace onward::detail
