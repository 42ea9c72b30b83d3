// One rank's epochs and one-sided accesses.
//
// Accesses of different ranks conflict if nothing orders them. Between two fences, or in one
// exposure epoch, nothing can. Under shared locks anything might, even a flag that the target
// polls. So there the referee hears only of accesses after whose completion their origin has done
// nothing that another rank could notice, up to its next collective.

#include <algorithm>
#include <utility>

#include "check/accesses.hpp"
#include "check/recorder.hpp"
#include "support/hash.hpp"

namespace onward::detail::check {
namespace {

/// Of an epoch. Later ones go unchecked.
constexpr std::size_t most_accesses = 1U << 13U;

}  // namespace

std::uint64_t recorder::space_of(handle window, int rank) const {
  return mix(parties_.at(window).context, rank);
}

void recorder::start_access(const std::shared_ptr<task>& work) {
  const window_access& access = *work->access;
  const int rank = access.target.rank;
  window_record& window = windows_[access.window];
  const process_group& members = parties_.at(access.window).members;
  if (access.epoch == epoch_kind::fence) {
    window.fenced_access = work->at;
  } else {
    window.other_epoch = window.last_opening;
  }
  if (access.mode == access_mode::write || access.mode == access_mode::atomic_write) {
    forget_completed_accesses();
  }
  if (window.using_buffers.size() + window.under_way.size() >= most_accesses) {
    work->reads.clear();
    work->writes.clear();
    return;
  }
  window.using_buffers.emplace(rank, work);
  start(*work);

  const auto publish = [&](const claim& use) {
    std::vector<claim>& list = access.epoch == epoch_kind::shared_lock ? passive_ : window.in_epoch;
    if (access.epoch != epoch_kind::alone && list.size() < most_accesses) list.push_back(use);
  };
  for (const range& bytes : work->at_target) {
    const claim use{space_of(access.window, rank), bytes, access.mode, work->at,
                    members.members()[rank]};
    if (const claim_set::entry* held = claims_.conflict(use)) {
      report(mistake::own_conflict, {held->at, name_access(*held)}, {{work->at, name_access(use)}});
      break;
    }
    if (claims_.size() < most_claims) {
      work->held_at_target.push_back(claims_.add(use, reinterpret_cast<std::uintptr_t>(&*work)));
    }
    publish(use);
  }

  // A local buffer may lie in the window, where others can reach it.
  const auto base = reinterpret_cast<std::uintptr_t>(access.exposed.data());
  const auto publish_own = [&](const std::vector<range>& ranges, access_mode mode) {
    for (const auto& [begin, end] : ranges) {
      if (begin < base || end > base + access.exposed.size()) continue;
      publish({space_of(access.window, members.rank_of(rank_)),
               {begin - base, end - base},
               mode,
               work->at,
               rank_});
    }
  };
  publish_own(work->reads, access_mode::read);
  publish_own(work->writes, access_mode::write);
}

void recorder::flush(window_record& window, int rank, bool remotely, site_id at) {
  const auto take_all = [&](window_record::by_target& from, const auto& use) {
    auto [next, last] =
        rank == everyone ? std::pair(from.begin(), from.end()) : from.equal_range(rank);
    for (; next != last; next = from.erase(next)) use(*next);
  };
  take_all(window.using_buffers, [&](const auto& entry) {
    task& work = *entry.second;
    release_buffers(work, at);
    // What has brought its result back has also taken effect.
    if (!work.writes.empty()) claims_.remove(work.held_at_target);
    if (!work.held_at_target.empty()) window.under_way.insert(entry);
  });
  if (remotely) {
    take_all(window.under_way,
             [&](const auto& entry) { claims_.remove(entry.second->held_at_target); });
  }
  passive_completed_ = passive_.size();
}

void recorder::fence(handle window, fence_assertions asserted, task& work) {
  window_record& w = windows_[window];
  if (w.fenced_access && asserted.none_precede) {
    report(mistake::false_assertion, {*w.fenced_access, {}},
           {{work.at, "with MPI_MODE_NOPRECEDE"}});
  }
  // With a collective between them, the two fences belong to different phases of the program.
  if (w.fence && w.other_epoch && !asserted.none_precede &&
      w.collectives_at_fence == collectives_) {
    report(mistake::mixed_epochs, {*w.fence, "opens an epoch, as an access and a fence follow"},
           {{*w.other_epoch, "opens another"}});
  }
  w.fence = asserted.none_succeed ? std::nullopt : std::optional(work.at);
  w.collectives_at_fence = collectives_ + 1;
  w.fenced_access = w.other_epoch = std::nullopt;
  std::vector<claim> ended = std::exchange(w.in_epoch, {});
  if (work.collective) work.collective->accesses = std::move(ended);
}

void recorder::close_window(handle window, site_id at) {
  const auto found = windows_.extract(window);
  if (!found) return;
  window_record& w = found.mapped();
  if (w.fenced_access) report(mistake::open_epoch, {*w.fenced_access, {}}, {{at, {}}});
  // The buffers may be gone by now.
  for (const auto& [rank, work] : w.using_buffers) release_buffers(*work, std::nullopt);
  flush(w, everyone, true, at);
}

void recorder::forget_completed_accesses() {
  passive_.erase(passive_.begin(), passive_.begin() + std::exchange(passive_completed_, 0));
}

void recorder::forget_passive_accesses() {
  passive_.clear();
  passive_completed_ = 0;
}

void call::accesses(const window_access& access) {
  const std::lock_guard hold(recorder_->mutex_);
  task& work = own_task();
  if (!recorder_->parties_.contains(access.window)) return;
  const remote_buffer& target = access.target;
  append_ranges(work.at_target, {displace(nullptr, target.offset), target.size, target.shape});
  work.access = access;
}

void call::pairs(signature source, signature destination) {
  const std::lock_guard hold(recorder_->mutex_);
  const pattern& from = recorder_->patterns_[source.repeated];
  const pattern& to = recorder_->patterns_[destination.repeated];
  if (agree(from, to, std::min(source.bytes, destination.bytes))) return;
  recorder_->report(mistake::access_types,
                    {own_task().at, "moves " + name_signature(from, source.bytes) + " into " +
                                        name_signature(to, destination.bytes)});
}

void call::fences(handle window, fence_assertions asserted) {
  const std::lock_guard hold(recorder_->mutex_);
  recorder_->fence(window, asserted, own_task());
}

void call::opens_epoch(handle window) {
  const std::lock_guard hold(recorder_->mutex_);
  window_record& w = recorder_->windows_[window];
  w.last_opening = recorder_->site_of(*this);
  recorder_->forget_completed_accesses();
  if (!w.fenced_access) return;
  recorder_->report(mistake::mixed_epochs, {*w.fenced_access, "has no closing fence yet"},
                    {{w.last_opening, "opens another epoch"}});
}

void call::signals() {
  const std::lock_guard hold(recorder_->mutex_);
  recorder_->forget_passive_accesses();
}

void call::flushed(handle window, int rank, bool remotely) {
  const std::lock_guard hold(recorder_->mutex_);
  const site_id at = recorder_->site_of(*this);
  recorder_->flush(recorder_->windows_[window], rank, remotely, at);
}

void call::ends_access(handle window, std::span<const int> targets) {
  const std::lock_guard hold(recorder_->mutex_);
  const std::vector<claim> ended = std::exchange(recorder_->windows_[window].in_epoch, {});
  recorder_->forget_passive_accesses();
  const auto found = recorder_->parties_.find(window);
  if (found == recorder_->parties_.end() || !found->second.compared) return;
  for (const int target : targets) {
    access_end end{recorder_->space_of(window, target), {}};
    std::ranges::copy_if(ended, std::back_inserter(end.accesses),
                         [&](const claim& each) { return each.space == end.space; });
    recorder_->log_.write(end);
  }
}

void call::exposed(handle window, const process_group& origins) {
  const std::lock_guard hold(recorder_->mutex_);
  recorder_->forget_passive_accesses();
  const auto found = recorder_->parties_.find(window);
  if (found == recorder_->parties_.end() || !found->second.compared) return;
  const int own = found->second.members.rank_of(recorder_->rank_);
  recorder_->log_.write(exposure{recorder_->space_of(window, own),
                                 {origins.members().begin(), origins.members().end()}});
}

}  // namespace onward::detail::check
