#pragma once

// What the lock-free structures order their memory with. They use these names, and membarrier.hpp,
// so that tests/memory_model can replace both headers and run the structures themselves.

#include <atomic>
#include <mutex>

namespace onward::detail::ordering {

using std::atomic;
using std::mutex;

/// Binds only the compiler, and costs nothing. Against another thread's membarrier it acts as a
/// full fence.
[[gnu::always_inline]] inline void light_fence() noexcept {
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

/// Keeps later loads behind earlier stores.
inline void full_fence() noexcept { std::atomic_thread_fence(std::memory_order_seq_cst); }

}  // namespace onward::detail::ordering
