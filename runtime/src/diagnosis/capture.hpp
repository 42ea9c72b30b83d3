#pragma once

#include <chrono>
#include <cstdint>
#include <span>

#include "communicator/table.hpp"
#include "diagnosis/snapshot.hpp"
#include "engine/waiter.hpp"

namespace onward::detail::diagnosis {

// Both need the engine's lock, and neither makes progress.

/// A blocked application can do nothing before this has grown.
std::uint64_t activity_of(communicator_table& table);

/// `waits` has one entry for each thread that is blocked. `running` says that there is another
/// which may call in.
snapshot take_snapshot(communicator_table& table, std::span<const blocked_wait* const> waits,
                       bool running, std::chrono::steady_clock::time_point now);

}  // namespace onward::detail::diagnosis
