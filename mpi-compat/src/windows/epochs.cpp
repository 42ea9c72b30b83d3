// The calls that open, flush and close epochs.

#include <algorithm>
#include <atomic>
#include <list>

#include "windows/window.hpp"

namespace onward::mpi {
namespace {

void check_assertions(int given, int allowed) {
  if ((given & ~allowed) != 0) {
    fail(MPI_ERR_ASSERT, "the assertion %#x has no meaning in this call; pass 0", given & ~allowed);
  }
}

std::vector<int> window_ranks_of(const window_object& w, const group_object& group) {
  std::vector<int> ranks = positions_of(group.native, w.ranks.group());
  std::ranges::sort(ranks);
  if (std::ranges::binary_search(ranks, MPI_UNDEFINED)) {
    fail(MPI_ERR_GROUP, "the group holds a process that is not in the window");
  }
  return ranks;
}

void check_not_started(const window_object& w) {
  if (w.started) fail(MPI_ERR_RMA_SYNC, "an access epoch is open; call MPI_Win_complete first");
}

void check_no_access_epoch(const window_object& w) {
  if (w.locked_all || !w.locks.empty()) fail(MPI_ERR_RMA_SYNC, "a lock is held; unlock first");
  check_not_started(w);
}

/// Takes or frees every rank's shared lock. Those that need a routine run all at once.
void run_for_every_rank(window_object& w, call_site site, decltype(&window_calls::try_lock) try_now,
                        decltype(&window::lock) make) {
  std::list<routine> all;
  for (int rank = 0; rank != w.ranks.size(); ++rank) {
    if (try_now(w.native, rank, lock_mode::shared)) continue;
    all.emplace_back((w.native.*make)(rank, lock_mode::shared, site)).start();
  }
  for (routine& each : all) finish_epoch(each, site);
}

void flush_window(window_object& w, int rank, bool remotely, call_site site) {
  if (window_calls::try_flush(w.native, rank, remotely)) return;
  run_epoch(remotely ? w.native.flush(rank) : w.native.flush_local(rank), site);
}

void flush_passive(window_object& w, std::optional<int> rank, bool remotely, call_site site) {
  if (rank == MPI_PROC_NULL) return;
  if (rank) w.check_rank(*rank);
  {
    const critical_section guard;
    if (!w.locked_all && (rank ? !w.locks.contains(*rank) : w.locks.empty())) {
      fail(MPI_ERR_RMA_SYNC, "no lock is held; call MPI_Win_lock or MPI_Win_lock_all first");
    }
  }
  flush_window(w, rank.value_or(window::every_rank), remotely, site);
  // Programs spin on an atomic and a flush. In shared memory neither waits, so let others run.
  the_job().poll();
}

routine& exposure_of(window_object& w) {
  if (!w.exposure) fail(MPI_ERR_RMA_SYNC, "no exposure epoch is open; call MPI_Win_post first");
  return *w.exposure;
}

void end_exposure(window_object& w, call_site site) {
  routine& exposure = exposure_of(w);
  exposure.set_site(site);
  exposure.wait();
  const std::optional<error> failure =
      exposure.failed() ? std::optional(exposure.error()) : std::nullopt;
  w.exposure.reset();
  if (failure) throw error(*failure);
}

}  // namespace

void finish_epoch(routine& work, call_site site) {
  if (!work.started()) work.set_site(site);
  work.wait();
  if (work.error_code() == errc::invalid_argument) {
    fail(MPI_ERR_RMA_RANGE, "%s", work.error().what());
  }
  if (work.failed()) throw_error_of(work);
}

void window_object::check_access(int rank) const {
  const critical_section guard;
  if (fenced || locked_all || locks.contains(rank)) return;
  if (started && std::ranges::binary_search(*started, rank)) return;
  fail(MPI_ERR_RMA_SYNC,
       "no epoch covers rank %d; call MPI_Win_fence, MPI_Win_start or MPI_Win_lock first", rank);
}

void mpi_win_fence(call_site site, int assertions, window_object& w) {
  check_assertions(assertions, MPI_MODE_NOSTORE | MPI_MODE_NOPUT | MPI_MODE_NOPRECEDE |
                                   MPI_MODE_NOSUCCEED | MPI_MODE_NOCHECK);
  check_no_access_epoch(w);
  w.fenced = (assertions & MPI_MODE_NOSUCCEED) == 0;
  run_epoch(w.native.fence(), site);
}

void mpi_win_post(call_site site, const group_object& group, int assertions, window_object& w) {
  check_assertions(assertions, MPI_MODE_NOCHECK | MPI_MODE_NOSTORE | MPI_MODE_NOPUT);
  if (w.exposure) fail(MPI_ERR_RMA_SYNC, "an exposure epoch is open; call MPI_Win_wait first");
  w.exposure.emplace(w.native.expose(window_ranks_of(w, group), site)).start();
}

void mpi_win_start(call_site site, const group_object& group, int assertions, window_object& w) {
  check_assertions(assertions, MPI_MODE_NOCHECK);
  check_no_access_epoch(w);
  w.started = window_ranks_of(w, group);
  w.fenced = false;
  run_epoch(w.native.begin_access(*w.started), site);
}

void mpi_win_complete(call_site site, window_object& w) {
  if (!w.started) fail(MPI_ERR_RMA_SYNC, "no access epoch is open; call MPI_Win_start first");
  run_epoch(w.native.end_access(*std::exchange(w.started, std::nullopt)), site);
}

void mpi_win_wait(call_site site, window_object& win) { end_exposure(win, site); }

void mpi_win_test(call_site site, window_object& w, int& ended) {
  if (!exposure_of(w).done()) the_job().poll();
  ended = exposure_of(w).done() ? 1 : 0;
  if (ended != 0) end_exposure(w, site);
}

void mpi_win_lock(call_site site, int lock_type, int rank, int assertions, window_object& w) {
  if (lock_type != MPI_LOCK_SHARED && lock_type != MPI_LOCK_EXCLUSIVE) {
    fail(MPI_ERR_LOCKTYPE, "the lock type is %d; use MPI_LOCK_SHARED or MPI_LOCK_EXCLUSIVE",
         lock_type);
  }
  check_assertions(assertions, MPI_MODE_NOCHECK);
  if (rank == MPI_PROC_NULL) return;
  w.check_rank(rank);
  std::optional<lock_mode> mode;
  if (assertions == 0) {
    mode = lock_type == MPI_LOCK_SHARED ? lock_mode::shared : lock_mode::exclusive;
  }
  {
    const critical_section guard;
    check_not_started(w);
    if (w.locked_all || !w.locks.emplace(rank, mode).second) {
      fail(MPI_ERR_RMA_SYNC, "this process has locked rank %d already; unlock it first", rank);
    }
    w.fenced = false;  // The last fence has begun no epoch after all.
  }
  try {
    if (mode && !window_calls::try_lock(w.native, rank, *mode))
      run_epoch(w.native.lock(rank, *mode), site);
  } catch (...) {
    const critical_section guard;
    w.locks.erase(rank);
    throw;
  }
}

void mpi_win_unlock(call_site site, int rank, window_object& w) {
  if (rank == MPI_PROC_NULL) return;
  w.check_rank(rank);
  const auto held = [&] {
    const critical_section guard;
    return w.locks.extract(rank);
  }();
  if (!held) fail(MPI_ERR_RMA_SYNC, "rank %d is not locked; call MPI_Win_lock first", rank);
  if (const std::optional<lock_mode> mode = held.mapped(); !mode) {
    flush_window(w, rank, true, site);
  } else if (!window_calls::try_unlock(w.native, rank, *mode)) {
    run_epoch(w.native.unlock(rank, *mode), site);
  }
  the_job().poll();
}

void mpi_win_lock_all(call_site site, int assertions, window_object& w) {
  check_assertions(assertions, MPI_MODE_NOCHECK);
  check_no_access_epoch(w);
  w.locked_all_for_real = assertions == 0;
  if (w.locked_all_for_real) run_for_every_rank(w, site, &window_calls::try_lock, &window::lock);
  w.locked_all = true;
  w.fenced = false;
}

void mpi_win_unlock_all(call_site site, window_object& w) {
  if (!w.locked_all)
    fail(MPI_ERR_RMA_SYNC, "the window is not locked; call MPI_Win_lock_all first");
  w.locked_all = false;
  if (w.locked_all_for_real) {
    run_for_every_rank(w, site, &window_calls::try_unlock, &window::unlock);
  } else {
    flush_window(w, window::every_rank, true, site);
  }
  the_job().poll();
}

void mpi_win_flush(call_site site, int rank, window_object& win) {
  flush_passive(win, rank, true, site);
}

void mpi_win_flush_all(call_site site, window_object& win) { flush_passive(win, {}, true, site); }

void mpi_win_flush_local(call_site site, int rank, window_object& win) {
  flush_passive(win, rank, false, site);
}

void mpi_win_flush_local_all(call_site site, window_object& win) {
  flush_passive(win, {}, false, site);
}

void mpi_win_sync(window_object& /*win*/) {
  the_job().poll();
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

}  // namespace onward::mpi
