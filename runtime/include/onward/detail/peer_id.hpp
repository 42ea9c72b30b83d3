#pragma once

#include <cstdint>

namespace onward::detail {

/// A process, as this process numbers those that it knows. The ranks of its own job come first,
/// each under its rank. The number means nothing to another job.
enum class peer_id : std::int32_t { any = -1, null = -2 };

constexpr int index_of(peer_id peer) noexcept { return static_cast<int>(peer); }

}  // namespace onward::detail
