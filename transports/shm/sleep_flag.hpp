#pragma once

#include <cstdint>

#include "support/membarrier.hpp"
#include "support/ordering.hpp"

namespace onward::detail::shm {

/// Why a rank sleeps.
enum wake_reason : std::uint32_t { for_frames = 1, for_room = 2 };

/// Who orders the two sides of the handshake. All ranks of a host agree on it.
enum class fenced_by : std::uint8_t {
  sleeper,  ///< By membarrier, which runs a fence on every core that is in a rank at that moment.
  wakers,   ///< Where some rank is refused membarrier.
};

/// The word by which a rank asks to be woken. It lies in shared memory, and begins as zero.
///
///     sleeper: raise the flag   | fence |  poll once more, and only then block on the bell
///     waker:   publish the news | fence |  look at the flag, and ring the bell if it is raised
///
/// With both fences, either the sleeper's last poll sees the news or the waker sees the flag. Only
/// the waker that takes the flag down rings, so a sleep costs the others one system call in all.
class sleep_flag {
 public:
  void raise(std::uint32_t reasons, fenced_by how) noexcept {
    reasons_.exchange(reasons);
    if (how == fenced_by::sleeper) membarrier(MEMBARRIER_CMD_GLOBAL_EXPEDITED);
  }
  /// A plain store would end the release sequence that carries wakers' news to the next raise().
  void lower() noexcept { reasons_.exchange(0, std::memory_order_relaxed); }

  /// Call after a store that the rank may be waiting for.
  [[gnu::always_inline]] bool is_raised(wake_reason reason, fenced_by how) noexcept {
    if (how == fenced_by::wakers) [[unlikely]] {
      order_by_update();
    }
    ordering::light_fence();
    return (reasons_.load(std::memory_order_relaxed) & reason) != 0;
  }
  /// After is_raised(). Returns whether it falls to the caller to ring the bell.
  bool take_down() noexcept { return reasons_.exchange(0) != 0; }

 private:
  /// Updates of one word happen in one order, so this and raise() act as the pair of fences.
  void order_by_update() noexcept { reasons_.fetch_or(0); }

  ordering::atomic<std::uint32_t> reasons_;
};

}  // namespace onward::detail::shm
