#pragma once

#include <onward/operation.hpp>

namespace onward::detail {
class message_engine;
struct blocked_wait;
}  // namespace onward::detail

namespace onward::detail::profile {

// These need the engine's lock.

/// The rank that must act before `op` can go on; `anybody`; or `nobody`, if its data is moving.
int awaited_peer(message_engine& owner, const operation& op);
int awaited_peer(message_engine& owner, const blocked_wait& wait);

/// What a native program's wait goes by: for one that runs tasks, the operation that they are on.
call_site site_of(message_engine& owner, const blocked_wait& wait);

}  // namespace onward::detail::profile
