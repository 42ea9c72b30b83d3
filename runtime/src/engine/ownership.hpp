#pragma once

#include <cassert>
#include <cstdint>

#include "support/ordering.hpp"

namespace onward::detail {

/// How deep this thread is inside an engine. Routines start operations, so entries nest.
[[gnu::tls_model("initial-exec")]] extern constinit thread_local unsigned engine_depth;

/// Threads that sleep on the engine's sources, and so miss what another thread does to it.
class sleepers {
 public:
  virtual void rouse() noexcept = 0;

 protected:
  ~sleepers() = default;
};

/// The engine's lock, biased to the application: entering and leaving are plain loads and stores.
///
/// It is Dekker's algorithm with a one-sided fence. The application stores `visits_` and loads
/// `contended_`; a visitor, which is one of the runtime's own threads, takes the mutex, stores
/// `contended_`, fences every thread of the process by membarrier, and loads `visits_`. One of them
/// sees the other: the visitor gives up, or the application waits for the mutex. With concurrent
/// threads, or without membarrier, everybody takes the mutex.
///
/// - `visits_` counts the application's entries and exits, and never a visitor's. It is odd exactly
///   while an application thread is inside, or is on its way in.
/// - `contended_` is set only by the holder of the mutex, and stays set while a visitor is inside.
/// - The plain members belong to whoever is inside, but for `unbiased_`, which never changes once a
///   second thread exists.
class ownership {
 public:
  /// Both are called before a second thread exists.
  void allow_visitors() noexcept;
  void always_lock() noexcept { careful_ = unbiased_ = true; }

  void enter() noexcept {
    if (engine_depth++ != 0) return;
    if (!unbiased_) [[likely]] {
      count_visit(std::memory_order_relaxed);
      ordering::light_fence();
      if (!contended_.load(std::memory_order_acquire)) [[likely]] {
        return;
      }
    }
    enter_contended();
  }
  void leave() noexcept { leave(true); }
  /// For a thread that has changed nothing, and so need wake no other.
  void leave_unchanged() noexcept { leave(false); }
  void leave(bool changed) noexcept {
    assert(engine_depth != 0);
    if (--engine_depth != 0) return;
    assert(!visited_ && visits_.load(std::memory_order_relaxed) % 2 != 0);
    if (careful_) [[unlikely]] {
      return leave_carefully(changed);
    }
    count_visit(std::memory_order_release);
  }

  /// Runs `step` inside, if that takes no mutex and wakes nobody, and returns what it does; or else
  /// returns false. It costs less than enter() and leave(), but `step` must not enter again.
  template <class Step>
  [[gnu::always_inline]] bool try_briefly(Step step) noexcept {
    if (engine_depth != 0 || unbiased_) [[unlikely]] {
      return false;
    }
    const std::uint64_t before = visits_.load(std::memory_order_relaxed);
    assert(before % 2 == 0);
    visits_.store(before + 1, std::memory_order_relaxed);
    ordering::light_fence();
    const bool done = !contended_.load(std::memory_order_acquire) && !careful_ && step();
    visits_.store(before + 2, std::memory_order_release);
    return done;
  }

  /// For the runtime's own threads. Fails if the application is inside, or wants to be.
  bool try_visit() noexcept;
  void end_visit() noexcept;
  /// Whether the holder is a visitor.
  [[nodiscard]] bool visited() const noexcept { return visited_; }
  /// Whether a thread waits for the mutex, so that its holder should step aside.
  [[nodiscard]] bool wanted() const noexcept {
    return waiting_.load(std::memory_order_relaxed) != 0;
  }

  /// Whom the next application thread that changes anything must wake; or null. Needs the lock.
  void set_sleepers(sleepers* asleep) noexcept {
    assert(engine_depth != 0 || asleep == nullptr);  // leave_carefully() is at depth 0 already.
    sleepers_ = asleep;
    careful_ = unbiased_ || asleep != nullptr;
  }

  /// Counts the application's entries and exits, so it is odd while the application is inside.
  [[nodiscard]] std::uint64_t visits() const noexcept {
    return visits_.load(std::memory_order_acquire);
  }
  [[nodiscard]] bool biased() const noexcept { return !unbiased_; }

 private:
  void count_visit(std::memory_order order) noexcept {
    visits_.store(visits_.load(std::memory_order_relaxed) + 1, order);
  }
  void enter_contended() noexcept;
  void leave_carefully(bool changed) noexcept;

  ordering::atomic<std::uint64_t> visits_ = 0;
  ordering::atomic<bool> contended_ = false;
  bool unbiased_ = false;
  bool careful_ = false;  // Leaving takes more than a store.
  bool visited_ = false;
  ordering::atomic<int> waiting_ = 0;
  sleepers* sleepers_ = nullptr;
  ordering::mutex mutex_;
};

}  // namespace onward::detail
