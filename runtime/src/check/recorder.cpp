#include "check/recorder.hpp"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include <onward/detail/source.hpp>

#include "diagnosis/wording.hpp"

namespace onward::detail::check {
namespace {

bool could_swap(const std::optional<message_start>& other, const message_start& own) noexcept {
  const auto meet = [](int a, int b, int any) { return a == b || a == any || b == any; };
  return other && other->context == own.context && meet(other->peer, own.peer, any_source) &&
         meet(other->tag, own.tag, any_tag);
}

}  // namespace

recorder::recorder(int rank, journal& log, std::function<void(const finding&)> report)
    : rank_(rank), log_(log), report_(std::move(report)) {}

site_id recorder::site_of(const call& made) {
  const auto [entry, is_new] = site_ids_.try_emplace({made.caller_, made.name_}, sites_.size());
  if (is_new) log_.write(sites_.emplace_back(site{made.name_, locate(made.caller_).text()}));
  return entry->second;
}

void recorder::report(mistake what, const side& first, const std::optional<side>& second) {
  if (!reported_.emplace(what, first.at, second ? second->at : first.at).second) return;
  finding found{what, {{rank_, sites_[first.at], first.detail}}};
  if (second) found.sides.push_back({rank_, sites_[second->at], second->detail});
  report_(found);
}

moment recorder::now(std::uint64_t operation, site_id at) const {
  static thread_local const std::uint32_t thread = ::gettid();
  return {operation, at, level_ == thread_level::multiple ? thread : 0};
}

void recorder::enter(const call& entered) {
  const std::thread::id thread = std::this_thread::get_id();
  if (level_ < thread_level::serialized && thread != main_thread_) {
    const char* level = level_ == thread_level::single ? "SINGLE" : "FUNNELED";
    report(mistake::wrong_thread,
           {site_of(entered), fmt::format("not on the main thread, under MPI_THREAD_{}", level)});
  } else if (level_ == thread_level::serialized) {
    for (const auto& [other_thread, other] : inside_) {
      if (other_thread == thread) continue;
      report(mistake::concurrent_calls, {site_of(*other), "is under way"},
             side{site_of(entered), "is called by another thread"});
    }
  }
  inside_.emplace_back(thread, &entered);
}

std::shared_ptr<task> recorder::task_of(handle request) const {
  const auto found = requests_.find(request);
  return found != requests_.end() ? found->second : nullptr;
}

void recorder::start(task& work) {
  work.active = true;
  work.overlaps = work.cancelled = false;
  claim_buffers(work);
  if (work.receive) announce(work, *work.receive);
  if (work.send) announce(work, *work.send);
  if (work.collective) announce(work, *work.collective);
  if (work.send || work.receive || work.is_collective) forget_passive_accesses();
}

void recorder::announce(task& work, message_start& message) {
  const bool receives = message.role == message_role::receive;
  message.when = now(work.claimed ? message.when.operation : ++operations_, work.at);
  if (receives && message.peer == any_source) ++open_wildcards_;
  // Of two calls that overlap, either may start first.
  for (const auto& [thread, other] : inside_) {
    if (thread == std::this_thread::get_id()) continue;
    const auto compare = [&](const std::shared_ptr<task>& rival) {
      if (rival && could_swap(receives ? rival->receive : rival->send, message)) {
        work.unclear = rival->unclear = true;
      }
    };
    compare(other->task_);
    if (other->restarts_) std::ranges::for_each(other->others_, compare);
  }
  log_.write(message);
}

void recorder::announce(task& work, collective_start& collective) {
  collective.when = now(++operations_, work.at);
  collective.sequence = sequences_[collective.context]++;
  if (work.form == call_form::blocking) {
    collective.accesses.insert(collective.accesses.end(), passive_.begin(), passive_.end());
  }
  log_.write(collective);
}

void recorder::claim_buffers(task& work) {
  const auto take = [&](const std::vector<range>& ranges, access_mode mode) {
    for (const range& bytes : ranges) {
      const claim wanted{claim::own_memory, bytes, mode, work.at, rank_};
      if (const claim_set::entry* held = claims_.conflict(wanted)) {
        const auto use = [](const claim& c) {
          return fmt::format("{} {} bytes at {:#x}",
                             c.mode == access_mode::read ? "reads" : "writes",
                             c.bytes.end - c.bytes.begin, c.bytes.begin);
        };
        work.overlaps = reinterpret_cast<task*>(held->holder)->overlaps = true;
        return report(mistake::overlap, {held->at, use(*held)}, side{work.at, use(wanted)});
      }
      if (claims_.size() >= most_claims) continue;
      work.held.push_back(claims_.add(wanted, reinterpret_cast<std::uintptr_t>(&work)));
    }
  };
  take(work.reads, access_mode::read);
  take(work.writes, access_mode::write);

  // Collectives and atomics may write their results in several steps.
  const bool gets = work.access && work.access->mode == access_mode::read;
  const bool filled_once = gets || (work.receive && work.form != call_form::blocking);
  if (!filled_once || work.writes.empty()) return;
  work.filling = std::make_unique<landing>(work.writes);
  if (landings_.size() < most_landings && work.filling->cheap()) {
    landings_.push_back(work.filling.get());
  }
}

void recorder::watch_buffers(task& work, bool done) {
  if (!work.reads.empty()) work.input_print = fingerprint(work.reads);
  if (done && work.is_collective) work.output_print = fingerprint(work.writes);
  if (work.filling) work.filling->observe();
}

void recorder::release_buffers(task& work, std::optional<site_id> end) {
  if (end && !work.overlaps) {
    const auto report_change = [&](mistake what) {
      report(what, {work.at, "starts the operation"}, side{*end, "completes it"});
    };
    if (work.filling) work.filling->observe();
    if (work.input_print && work.input_print != fingerprint(work.reads)) {
      report_change(mistake::changed_input);
    }
    if ((work.filling && work.filling->disturbed()) ||
        (work.output_print && work.output_print != fingerprint(work.writes))) {
      report_change(mistake::changed_output);
    }
  }
  claims_.remove(work.held);
  if (work.filling) std::erase(landings_, work.filling.get());
  work.filling.reset();
  work.input_print = work.output_print = std::nullopt;
}

void recorder::observe_landings() noexcept {
  for (landing* each : landings_) each->observe();
}

void recorder::end(task& work, site_id at, outcome how, const receipt& status) {
  if (!std::exchange(work.active, false)) return;
  const bool waited = how != outcome::unawaited && how != outcome::withdrawn;
  release_buffers(work, waited ? std::optional(at) : std::nullopt);
  if (work.access && (!work.writes.empty() || !waited)) claims_.remove(work.held_at_target);

  // If it is unknown whether or what an operation has matched, it stays open for the referee.
  const bool unknown = how == outcome::unawaited ? work.cancelled || work.unclear
                                                 : work.cancelled && work.send && work.receive;
  if (waited && work.cancelled) how = outcome::noticed;  // Such a wait depends on nobody.
  if (waited && (work.unclear || status.truncated)) how = outcome::unclear;
  if (status.cancelled) how = outcome::withdrawn;
  if (work.receive) {
    const message_start& posted = *work.receive;
    completion done{now(posted.when.operation, at), how, posted.peer, posted.tag};
    if (done.peer == any_source) --open_wildcards_;
    if (done.peer == any_source && status.source >= 0 && status.source < work.senders.size()) {
      done.peer = work.senders.members()[status.source];
    }
    if (done.tag == any_tag && status.source >= 0) done.tag = status.tag;
    const bool placed = done.peer != any_source && done.tag != any_tag;
    if (!unknown && (placed || how == outcome::withdrawn)) log_.write(done);
    probed_ = false;
  }
  if (work.send && !unknown) log_.write(completion{now(work.send->when.operation, at), how});
  if (work.collective) log_.write(completion{now(work.collective->when.operation, at), how});
  work.unclear = false;
}

void recorder::give_up_receives() noexcept {
  const std::unique_lock hold(mutex_, std::try_to_lock);
  if (!hold) return;
  const auto give_up = [this](const std::shared_ptr<task>& work) {
    if (work && work->receive) end(*work, work->at, outcome::unawaited);
  };
  for (const auto& [thread, each] : inside_) give_up(each->task_);
  for (const auto& [request, work] : requests_) give_up(work);
}

void recorder::finish() {
  const std::lock_guard hold(mutex_);
  inside_.clear();
  std::map<std::pair<mistake, site_id>, std::pair<const char*, std::size_t>> left;
  const auto count = [&](mistake what, site_id at, const char* kind) {
    ++left.try_emplace({what, at}, kind, 0).first->second.second;
  };
  for (const auto& [request, work] : requests_) {
    if (work->claimed) {
      count(mistake::lost_message, work->at, "claimed message");
    } else {
      count(work->active ? mistake::lost_request : mistake::lost_handle, work->at, "request");
    }
  }
  for (const auto& [object, owned] : handles_) count(mistake::lost_handle, owned.at, owned.kind);
  for (const auto& [key, lost] : left) {
    const auto& [kind, number] = lost;
    report(key.first, {key.second, "leaves " + diagnosis::counted(number, kind)});
  }
}

}  // namespace onward::detail::check
