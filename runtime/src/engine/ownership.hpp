#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

namespace onward::detail {

/// How deep this thread is inside an engine. Routines start operations, so entries nest.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local unsigned engine_depth;

/// The engine's lock, biased to the application: entering and leaving are plain loads and stores.
///
/// It is Dekker's algorithm with a one-sided fence. The application stores `visits_` and loads
/// `contended_`; a visitor stores `contended_`, fences every thread of the process by membarrier,
/// and loads `visits_`. One of them sees the other. Once the application has seen the flag it uses
/// the mutex, and with concurrent threads, or without membarrier, the flag is never cleared.
class ownership {
 public:
  /// Both are called before a second thread exists.
  void allow_visitors() noexcept;
  void always_lock() noexcept;

  void enter() noexcept {
    if (engine_depth++ != 0) return;
    if (!unbiased_) [[likely]] {
      visits_.store(visits_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
      std::atomic_signal_fence(std::memory_order_seq_cst);
      if (!contended_.load(std::memory_order_acquire)) [[likely]] {
        return;
      }
    }
    enter_contended();
  }
  void leave() noexcept {
    if (--engine_depth != 0) return;
    visits_.store(visits_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
    if (unbiased_) [[unlikely]] {
      mutex_.unlock();
    }
  }

  /// For the runtime's own threads. Fails if the application is inside, or wants to be.
  bool try_visit() noexcept;
  void end_visit() noexcept;
  /// Whether a thread waits for the mutex, so that its holder should step aside.
  [[nodiscard]] bool wanted() const noexcept {
    return waiting_.load(std::memory_order_relaxed) != 0;
  }

  /// Counts the application's entries and exits, so it is odd while the application is inside.
  [[nodiscard]] std::uint64_t visits() const noexcept {
    return visits_.load(std::memory_order_acquire);
  }
  [[nodiscard]] bool biased() const noexcept { return !unbiased_; }

 private:
  void enter_contended() noexcept;

  std::atomic<std::uint64_t> visits_ = 0;
  std::atomic<bool> contended_ = false;
  bool unbiased_ = false;
  std::atomic<int> waiting_ = 0;
  std::mutex mutex_;
};

}  // namespace onward::detail
