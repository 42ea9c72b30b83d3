// The ways in which one-sided access is ordered: flushes, fences, locks and exposure.

#include <algorithm>
#include <deque>

#include <onward/collectives.hpp>

#include "collectives/collective.hpp"
#include "one_sided/window_state.hpp"

namespace onward::detail {
namespace {

/// Done when the accesses to `rank` up to number `last` are.
routine drain_target(const communicator& comm, window_state& window, int rank, std::uint64_t last) {
  const list<pending_access>& pending = window.target(rank).pending;
  const auto drained = [&] { return pending.empty() || pending.front().number > last; };
  until done(window.owner(), peer_at(comm, rank), drained);
  co_await done;
}

routine flush_target(const communicator& comm, window_state& window, int rank, std::uint64_t last,
                     bool remotely) {
  const window_target& target = window.target(rank);
  // Where there is RDMA, an access that is under way may yet go as a message.
  if (window.parts[rank].rdma.registered) co_await drain_target(comm, window, rank, last);
  if (remotely && (target.flushed < target.last_write || target.batch.writes())) {
    co_await synchronise(comm, window, rank, request_kind::flush);
  } else if (!target.batch.empty()) {
    co_await synchronise(comm, window, rank, request_kind::batch);
  }
  if (!target.pending.empty()) co_await drain_target(comm, window, rank, last);
}

routine flush_ranks(const communicator& comm, window_state& window, std::vector<int> ranks,
                    bool remotely) {
  const std::uint64_t last = window.accesses;
  std::deque<routine> steps;
  for (const int rank : ranks) {
    steps.emplace_back(flush_target(comm, window, rank, last, remotely)).start();
  }
  for (routine& step : steps) co_await step;
}

/// Returns whether nothing is left to wait for.
bool try_to_settle(window_target& target, bool remotely) {
  return try_batch_on_host(target) && target.pending.empty() &&
         (!remotely || target.flushed >= target.last_write);
}

/// Returns false if the flush has a failure to report.
bool end_flush(const window_state& window, bool remotely) noexcept {
  // Direct stores must be visible to other ranks before whatever follows.
  if (remotely) std::atomic_thread_fence(std::memory_order_seq_cst);
  return !window.unreported && !state_of(window.comm).is_broken();
}

/// The part's locks, if this rank takes them itself.
part_locks* locks_at_hand(window_state& window, int rank) {
  const bool usable = !window.parts[rank].rdma.adapter_owned && !state_of(window.comm).is_broken();
  return usable ? window.target(rank).locks : nullptr;
}

routine lock_part(const communicator& comm, window_state& window, int rank, lock_mode mode) {
  state_of(comm).require_intact("lock");
  const bool by_adapter = window.parts[rank].rdma.adapter_owned;
  if (by_adapter) {
    bool refused = false;
    co_await lock_by_rdma(comm, window, rank, mode, refused);
    if (!refused) co_return;
  }
  part_locks* locks = window.target(rank).locks;
  if (locks == nullptr || by_adapter) {
    co_await synchronise(comm, window, rank, request_kind::lock, mode);
    co_return;
  }
  lock_wait granted(comm, rank, *locks, mode);
  co_await granted;
  if (!granted.held()) throw state_of(comm).breakage("lock");
}

routine unlock_part(const communicator& comm, window_state& window, int rank, lock_mode mode) {
  const rdma_description& part = window.parts[rank].rdma;
  part_locks* locks = window.target(rank).locks;
  bool by_message = locks == nullptr;
  // Only a request to unlock is sure to come after the messages before it, and none after RDMA.
  if (part.registered || !by_message) {
    co_await flush_window(comm, window, rank, part.adapter_owned || !by_message);
  }
  if (part.adapter_owned) {
    co_await unlock_by_rdma(comm, window, rank, mode, by_message);
  } else if (locks != nullptr) {
    release(window, *locks, mode);
  }
  if (by_message) co_await synchronise(comm, window, rank, request_kind::unlock, mode);
  co_await flush_window(comm, window, rank, false);
}

/// Sends an empty message with one tag to each rank, and receives one with another. A tag of
/// any_tag leaves that half out.
routine trade_tokens(const communicator& comm, std::vector<int> ranks, int sent, int awaited) {
  std::deque<receive_operation> receives;
  std::deque<send_operation> sends;
  for (const int rank : ranks) {
    if (awaited != any_tag) {
      receives.emplace_back(comm.receive(mutable_buffer{}, rank, awaited)).start();
    }
    if (sent != any_tag) sends.emplace_back(comm.send(const_buffer{}, rank, sent)).start();
  }
  for (send_operation& send : sends) co_await send;
  for (receive_operation& receive : receives) co_await receive;
}

routine end_epoch(const communicator& comm, window_state& window, std::vector<int> targets) {
  routine flushed = flush_window(comm, window, window::every_rank, true);
  co_await flushed;
  routine told = trade_tokens(comm, std::move(targets), ended_tag, any_tag);
  co_await told;
}

void check_ranks(const window_state& window, const std::vector<int>& ranks, const char* name) {
  for (const int rank : ranks) window.part(rank, name);
}

}  // namespace

routine flush_window(const communicator& comm, window_state& window, int rank, bool remotely) {
  std::vector<int> unsettled;
  if (rank != window::every_rank) {
    if (!try_to_settle(window.target(rank), remotely)) {
      co_await flush_target(comm, window, rank, window.accesses, remotely);
    }
  } else {
    for (auto& [each, target] : window.targets) {
      if (!try_to_settle(target, remotely)) unsettled.push_back(each);
    }
  }
  if (!unsettled.empty()) {
    routine rest = flush_ranks(comm, window, std::move(unsettled), remotely);
    co_await rest;
  }
  if (end_flush(window, remotely)) co_return;
  if (window.unreported) throw *std::exchange(window.unreported, std::nullopt);
  state_of(comm).require_intact("flush");
}

routine fence_window(const communicator& comm, window_state& window) {
  const routine& self = co_await this_routine{};
  co_await flush_window(comm, window, window::every_rank, true);
  routine all_flushed = barrier(comm, self.site());
  co_await all_flushed;
}

bool window_calls::try_flush(window& owner, int rank, bool remotely) {
  window_state& state = owner.state();
  const engine::guard hold(state.owner());
  const auto settles = [&](auto& entry) { return try_to_settle(entry.second, remotely); };
  return (rank == window::every_rank ? std::ranges::all_of(state.targets, settles)
                                     : try_to_settle(state.target(rank), remotely)) &&
         end_flush(state, remotely);
}

bool window_calls::try_lock(window& owner, int rank, lock_mode mode) {
  const engine::guard hold(owner.state().owner());
  part_locks* const locks = locks_at_hand(owner.state(), rank);
  return locks != nullptr && locks->try_lock(mode);
}

bool window_calls::try_unlock(window& owner, int rank, lock_mode mode) {
  const engine::guard hold(owner.state().owner());
  part_locks* const locks = locks_at_hand(owner.state(), rank);
  if (locks == nullptr || !try_flush(owner, rank, true)) return false;
  release(owner.state(), *locks, mode);
  return true;
}

}  // namespace onward::detail

namespace onward {

using detail::named;

routine window::flush_local(int rank, call_site site) {
  if (rank != every_rank) state().part(rank, "flush_local");
  return named(site, flush_window(state().comm, state(), rank, false));
}

routine window::flush(int rank, call_site site) {
  if (rank != every_rank) state().part(rank, "flush");
  return named(site, flush_window(state().comm, state(), rank, true));
}

routine window::fence(call_site site) {
  return named(site, detail::fence_window(state().comm, state()));
}

routine window::lock(int rank, lock_mode mode, call_site site) {
  state().part(rank, "lock");
  return named(site, detail::lock_part(state().comm, state(), rank, mode));
}

routine window::unlock(int rank, lock_mode mode, call_site site) {
  state().part(rank, "unlock");
  return named(site, detail::unlock_part(state().comm, state(), rank, mode));
}

routine window::expose(std::vector<int> origins, call_site site) {
  detail::check_ranks(state(), origins, "expose");
  return named(site, detail::trade_tokens(state().comm, std::move(origins), detail::exposed_tag,
                                          detail::ended_tag));
}

routine window::begin_access(std::vector<int> targets, call_site site) {
  detail::check_ranks(state(), targets, "begin_access");
  return named(
      site, detail::trade_tokens(state().comm, std::move(targets), any_tag, detail::exposed_tag));
}

routine window::end_access(std::vector<int> targets, call_site site) {
  detail::check_ranks(state(), targets, "end_access");
  return named(site, detail::end_epoch(state().comm, state(), std::move(targets)));
}

}  // namespace onward
