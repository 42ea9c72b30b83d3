#include "profile/recorder.hpp"

#include <sys/resource.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <chrono>

#include "communicator/state.hpp"
#include "diagnosis/engine_visit.hpp"
#include "diagnosis/process_threads.hpp"
#include "engine/waiter.hpp"
#include "observe/symbols.hpp"
#include "profile/obstacle.hpp"
#include "protocol/message_engine.hpp"
#include "support/hash.hpp"
#include "support/notes.hpp"

namespace onward::detail {
namespace profile {
namespace {

std::atomic<recorder*> current_recorder = nullptr;

constexpr std::size_t most_sites = 4096;
/// A wait of no more nanoseconds than this is latency. So short a gap between two tests is part of
/// one wait.
constexpr std::int64_t moment = 2000;

template <class Clock>
std::int64_t nanoseconds_on() noexcept {
  return Clock::now().time_since_epoch() / std::chrono::nanoseconds(1);
}

/// One rank holds the samples of all, so a large job takes fewer.
std::size_t samples_for(int ranks) noexcept { return std::clamp((1 << 22) / ranks, 512, 8192); }

/// Fills in what the latest samples could not know when they were taken.
template <class T>
void label_latest(timeline& states, T sample::*field, T value) noexcept {
  for (auto each = states.samples.rbegin();
       each != states.samples.rend() && (*each).*field == sample().*field; ++each) {
    (*each).*field = value;
  }
}

}  // namespace

recorder::recorder(message_engine& owner)
    : engine_(owner),
      epoch_(nanoseconds_on<std::chrono::system_clock>() -
             nanoseconds_on<std::chrono::steady_clock>()),
      start_(now()),
      most_samples_(samples_for(owner.messages().known_peers().job().size)),
      spell_(nullptr, nullptr) {
  record_.program = printable(program_invocation_short_name);
  record_.host = printable(host_name());
  record_.crowded = owner.crowded();
  record_.states.first = start_ / timeline::least_step + 1;
  record_.states.samples.reserve(most_samples_);

  const engine::guard hold(engine_);
  // Sources are polled in the order of their adding, so the others are added again behind this.
  const std::vector<event_source*> others(engine_.sources().begin(), engine_.sources().end());
  engine_.add_source(*this);
  for (event_source* source : others) {
    engine_.remove_source(*source);
    engine_.add_source(*source);
  }
  current_recorder = this;
}

recorder::~recorder() {
  current_recorder = nullptr;
  const engine::guard hold(engine_);
  engine_.remove_source(*this);
}

recorder* recorder::current() noexcept { return current_recorder.load(std::memory_order_acquire); }

std::int64_t recorder::now() const noexcept {
  return epoch_ + nanoseconds_on<std::chrono::steady_clock>();
}

std::uint16_t recorder::number_site(const site_key& key) {
  const auto known = site_numbers_.find(key);
  if (known != site_numbers_.end()) return known->second;
  constexpr site_key overflow{"other calls", nullptr, 0};
  if (sites_.size() >= most_sites && key != overflow) return number_site(overflow);
  sites_.push_back(key);
  record_.sites.emplace_back();
  return site_numbers_[key] = static_cast<std::uint16_t>(sites_.size() - 1);
}

/// With several threads in calls, the latest call speaks for the rank.
void recorder::sample_until(std::int64_t time, int peer) {
  if (!sample_is_due(time)) return;
  sample state{sample::state::outside, no_site, last_site_};
  if (!open_calls_.empty()) {
    const profiled_call& call = *open_calls_.back();
    state = {call.meeting_ != 0 ? sample::state::in_collective : sample::state::in_call, call.site_,
             last_site_, call.meeting_, peer};
    if (call.needed_ == profiled_call::everyone) {
      state.what = sample::state::needs_all;
    } else if (call.needed_ >= 0 && state.peer == nobody) {
      state.what = sample::state::needs_root;
      state.peer = call.needed_;
    }
  }
  timeline& states = record_.states;
  while (states.end() * states.step() <= time) {
    states.samples.push_back(state);
    if (states.samples.size() == most_samples_) states.halve();
  }
  next_instant_.store(states.end() * states.step(), std::memory_order_relaxed);
}

/// Whether the gap since the last test was a sleep, by what the thread has used since the gap
/// before.
bool recorder::slept(std::int64_t time) {
  constexpr std::int64_t shortest_sleep = 50'000;
  if (time - changed_ < shortest_sleep) return false;
  rusage used{};
  ::getrusage(RUSAGE_THREAD, &used);
  const std::int64_t spent = diagnosis::read_clock(CLOCK_THREAD_CPUTIME_ID).count();
  const bool gave_way = std::exchange(sleeps_seen_, used.ru_nvcsw) != used.ru_nvcsw;
  return spent - std::exchange(spent_seen_, spent) < (time - changed_) / 2 && gave_way;
}

void recorder::open(profiled_call& call, const site_key& key, std::int64_t time) {
  call.site_ = number_site(key);
  call.start_ = time;
  if (open_calls_.empty()) {
    if (last_was_vain_ && (time - changed_ < moment || (call.site_ == last_site_ && slept(time)))) {
      call.start_ = changed_;
    }
    sample_until(call.start_, nobody);
    label_latest(record_.states, &sample::site, call.site_);
    record_.sites[call.site_].time_before += call.start_ - std::exchange(changed_, call.start_);
  }
  open_calls_.push_back(&call);
}

void recorder::close(profiled_call& call, std::int64_t time, int peer) {
  sample_until(time, peer);
  std::erase(open_calls_, &call);
  site_record& site = record_.sites[call.site_];
  ++site.calls;
  site.time += time - call.start_;
  last_site_ = call.site_;
  last_was_vain_ = call.vain_;
  if (open_calls_.empty()) record_.in_calls += time - std::exchange(changed_, time);
}

void recorder::begin(profiled_call& call, const char* name, const void* caller) {
  const std::lock_guard hold(mutex_);
  if (!has_layer_.load(std::memory_order_relaxed)) {
    has_layer_ = true;
    std::erase(open_calls_, &spell_);
  }
  open(call, {name, caller, 0}, now());
}

void recorder::meet(profiled_call& call, std::uint32_t meeting, int needed) {
  const std::lock_guard hold(mutex_);
  call.meeting_ = meeting;
  call.needed_ = needed;
  record_.sites[call.site_].collective = true;
  label_latest(record_.states, &sample::meeting, meeting);
}

void recorder::count(const profiled_call& call, int peer, std::size_t bytes) {
  const std::lock_guard hold(mutex_);
  record_.sites[call.site_].sent.add({1, bytes});
  record_.sites[call.site_].to_one_rank = peer >= 0;
  record_.by_size[static_cast<unsigned>(std::bit_width(bytes))].add({1, bytes});
  if (peer >= 0 && engine_.messages().known_peers().in_job(peer_id{peer})) {
    record_.sent_to[peer].add({1, bytes});
  }
}

void recorder::end(profiled_call& call) {
  int peer = !call.vain_ ? nobody : call.awaited_peer_ < 0 ? anybody : call.awaited_peer_;
  const std::int64_t time = now();
  if (call.awaited_ != nullptr && sample_is_due(time)) {
    const engine::guard hold(engine_);
    peer = awaited_peer(engine_, *call.awaited_);
  }
  const std::lock_guard hold(mutex_);
  close(call, std::max(time, changed_), peer);
}

bool recorder::poll() noexcept {
  const std::int64_t time = now();
  if (!has_layer_.load(std::memory_order_relaxed)) follow_native_waits(time);
  if (sample_is_due(time)) look(time);
  return false;
}

/// What a wait lacks now, it has lacked since the last poll.
void recorder::look(std::int64_t time) {
  const blocked_wait* latest = nullptr;
  for (const blocked_wait& wait : engine_.blocker()->blocked()) latest = &wait;
  if (latest == nullptr) return;
  const int peer = awaited_peer(engine_, *latest);
  const std::lock_guard hold(mutex_);
  if (open_calls_.empty()) return;
  sample_until(time, time - open_calls_.back()->start_ > moment ? peer : nobody);
}

/// A native program's code may run whenever something completes, even within a wait. So only the
/// time between two polls with no completion is known to be spent in Onward.
void recorder::follow_native_waits(std::int64_t time) {
  const list<blocked_wait>& waits = engine_.blocker()->blocked();
  const std::uint64_t completions = engine_.completions();
  if (std::exchange(completions_seen_, completions) != completions || waits.empty()) {
    const std::lock_guard hold(mutex_);
    if (spell_.start_ != 0) close(spell_, last_poll_, nobody);
    spell_.start_ = spell_start_ = 0;
  }
  last_poll_ = time;
  if (waits.empty()) return;
  if (spell_start_ == 0) spell_start_ = time;
  if (spell_.start_ == 0 && time - spell_start_ > moment) {
    const call_site site = site_of(engine_, waits.front());
    const std::lock_guard hold(mutex_);
    open(spell_, {site.text, nullptr, site.line}, spell_start_);
  }
}

rank_record recorder::measured_until(std::int64_t time) {
  if (final_) return *final_;
  time = std::max(time, changed_);
  sample_until(time, nobody);
  rank_record whole = record_;
  whole.elapsed = time - start_;
  if (!open_calls_.empty()) whole.in_calls += time - changed_;
  for (const profiled_call* call : open_calls_) {
    ++whole.sites[call->site_].calls;
    whole.sites[call->site_].time += time - call->start_;
  }
  return whole;
}

void recorder::stop() {
  const std::lock_guard hold(mutex_);
  final_ = measured_until(now());
}

rank_record recorder::copy() {
  rank_record whole;
  std::vector<site_key> keys;
  {
    // A rank that sleeps in a wait has not said yet for whom.
    const int attempts = engine_.blocker()->has_sleepers() ? diagnosis::engine_visit::patient : 0;
    const diagnosis::engine_visit visit(engine_.lock(), attempts);
    const std::int64_t time = now();
    if (visit) poll();
    const std::lock_guard hold(mutex_);
    whole = measured_until(time);
    keys = sites_;
  }
  for (std::size_t i = 0; i != whole.sites.size(); ++i) {
    site_record& site = whole.sites[i];
    site.call = keys[i].line != 0 ? "a wait" : keys[i].name;
    if (keys[i].line != 0) site.place = {"", printable(keys[i].name), keys[i].line, "", 0};
    if (keys[i].caller != nullptr) site.place = locate(keys[i].caller);
  }
  return whole;
}

}  // namespace profile

profiled_call::profiled_call(const char* name, const void* caller) noexcept {
  profile::recorder* recorder = profile::recorder::current();
  recorded_ = name != nullptr && recorder != nullptr;
  if (recorded_) recorder->begin(*this, name, caller);
}

profiled_call::~profiled_call() {
  profile::recorder* recorder = profile::recorder::current();
  if (recorded_ && recorder != nullptr) recorder->end(*this);
}

void profiled_call::meets(const communicator& comm, int needed) noexcept {
  if (!recorded_) return;
  communicator_state& state = state_of(comm);
  // Every rank's self communicator has the same context, but they do not meet.
  if (state.context == self_context) return;
  const std::uint64_t hash = mix(mix(0, state.context), ++state.profiled_collectives);
  const bool is_rank = needed >= 0 && needed < state.peer_count;
  profile::recorder::current()->meet(*this, static_cast<std::uint32_t>(hash >> 32U) | 1U,
                                     is_rank              ? state.peers[needed]
                                     : needed == everyone ? everyone
                                                          : not_known);
}

void profiled_call::sends(int peer, std::size_t size) noexcept {
  if (recorded_) profile::recorder::current()->count(*this, peer, size);
}

}  // namespace onward::detail
