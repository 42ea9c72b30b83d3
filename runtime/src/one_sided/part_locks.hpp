#pragma once

#include <pthread.h>

#include <atomic>
#include <cerrno>
#include <cstdint>
#include <mutex>

#include <onward/window.hpp>

namespace onward::detail {

/// The locks of one rank's part. They lie in shared memory if another rank of the host can reach
/// the part, so that the ranks that do and the services of those that do not agree.
struct alignas(128) part_locks {
  std::atomic<std::int32_t> holders;  // -1 if it is held exclusively.
  std::atomic<std::int32_t> waiters;
  /// Held for the length of one atomic update, or of one batch. It has a line of its own, as it
  /// mostly stays with the owner while origins take the other lock.
  alignas(64) pthread_mutex_t updating;
  /// Under that: a rank has died with it. The mutex's own state for this is of no use, since glibc
  /// leaves an unrecoverable mutex locked after a try.
  bool spoiled;

  /// For one rank to call, on zeros, before any other can find them.
  void initialise() noexcept {
    pthread_mutexattr_t kind;
    ::pthread_mutexattr_init(&kind);
    ::pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
    ::pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
    ::pthread_mutex_init(&updating, &kind);
    ::pthread_mutexattr_destroy(&kind);
  }

  static bool admits(std::int32_t holders, lock_mode mode) noexcept {
    return mode == lock_mode::exclusive ? holders == 0 : holders >= 0;
  }
  bool try_lock(lock_mode mode) noexcept {
    for (std::int32_t seen = holders.load(); admits(seen, mode);) {
      if (holders.compare_exchange_weak(seen, mode == lock_mode::exclusive ? -1 : seen + 1)) {
        return true;
      }
    }
    return false;
  }
};

/// Holds `updating`. It tests false if a try has failed, or if the part is spoiled.
class update_lock {
 public:
  explicit update_lock(part_locks& locks) noexcept
      : update_lock(locks, ::pthread_mutex_lock(&locks.updating)) {}
  update_lock(part_locks& locks, std::try_to_lock_t /*tag*/) noexcept
      : update_lock(locks, ::pthread_mutex_trylock(&locks.updating)) {}
  update_lock(const update_lock&) = delete;
  update_lock& operator=(const update_lock&) = delete;
  ~update_lock() {
    if (held_) ::pthread_mutex_unlock(&locks_.updating);
  }

  explicit operator bool() const noexcept { return held_ && !locks_.spoiled; }
  void require() const {
    if (*this) return;
    throw error(errc::peer_failed, "accumulate", error::no_peer,
                "a rank has died in the middle of an update of that memory");
  }

 private:
  update_lock(part_locks& locks, int outcome) noexcept
      : locks_(locks), held_(outcome == 0 || outcome == EOWNERDEAD) {
    if (outcome != EOWNERDEAD) return;
    locks.spoiled = true;
    ::pthread_mutex_consistent(&locks.updating);
  }

  part_locks& locks_;
  bool held_;
};

}  // namespace onward::detail
