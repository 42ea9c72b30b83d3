#pragma once

#include <cstdint>

#include "support/membarrier.hpp"
#include "support/ordering.hpp"

namespace onward::detail::shm {

/// Why a rank sleeps.
enum wake_reason : std::uint32_t { for_frames = 1, for_room = 2 };

/// The word by which a rank asks to be woken. It lies in shared memory, and begins as zero.
///
///     sleeper: raise the flag   | fence |  poll once more, and only then block on the bell
///     waker:   publish the news | fence |  look at the flag, and ring the bell if it is raised
///
/// With both fences, either the sleeper's last poll sees the news or the waker sees the flag. Only
/// the waker that takes the flag down rings, so a sleep costs the others one system call in all.
///
/// The waker's fence is a waste while the rank never sleeps, so a waker may waive it for all. The
/// next sleep ends the waiver, and makes up for the missing fences with one membarrier. That
/// interrupts every core that runs a rank, so only a long run of fences in vain is worth it.
class sleep_flag {
 public:
  enum class raised : std::uint8_t {
    cheaply,
    by_membarrier,
    in_doubt,  ///< The kernel refused the membarrier, so the rank must not block this time.
  };

  raised raise(std::uint32_t reasons) noexcept {
    if (state_.exchange(reasons, std::memory_order_relaxed) == fences_waived) {
      return membarrier(MEMBARRIER_CMD_GLOBAL_EXPEDITED) ? raised::by_membarrier : raised::in_doubt;
    }
    ordering::full_fence();
    return raised::cheaply;
  }
  /// Returns whether it was raised. A waker that finds it so must ring the bell.
  bool lower() noexcept { return (state_.fetch_and(fences_waived) & ~fences_waived) != 0; }

  /// Call after a store that the rank may be waiting for, and go on to is_raised() if it is false.
  [[gnu::always_inline]] bool is_waived() noexcept {
    ordering::light_fence();
    return state_.load(std::memory_order_relaxed) == fences_waived;
  }
  bool is_raised(wake_reason reason) noexcept {
    ordering::full_fence();
    return (state_.load(std::memory_order_relaxed) & reason) != 0;
  }
  /// Does nothing while the flag is raised. Every rank of the host must have membarrier.
  void waive_fences() noexcept {
    std::uint32_t lowered = 0;
    state_.compare_exchange_weak(lowered, fences_waived, std::memory_order_relaxed);
  }

 private:
  static constexpr std::uint32_t fences_waived = 4;

  ordering::atomic<std::uint32_t> state_;  // Zero, the reasons, or fences_waived.
};

}  // namespace onward::detail::shm
