#include "engine/waiter.hpp"

#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>

#include "engine/engine.hpp"
#include "observe/call_stack.hpp"
#include "observe/counters.hpp"
#include "support/processor.hpp"

namespace onward::detail {

using namespace std::chrono_literals;

namespace {

/// A wait that is awake notices its end tens of microseconds sooner. So long a start costs a wait
/// of two seconds 1% of a core.
constexpr auto longest_awake = 20ms;
/// Where other ranks need the core, or the last sleep suggests that this one will be long too.
constexpr auto briefly_awake = 1ms;

}  // namespace

/// Decides what a wait does after a poll that found nothing. It reads no clock for short waits.
class waiter::patience {
 public:
  enum class advice : std::uint8_t { look, spin, yield, sleep };

  explicit patience(const waiter& owner) noexcept : owner_(owner) {}

  void reset() noexcept {
    polls_ = yields_ = 0;
    spent_ = false;
  }

  advice next(blocked_wait& what) noexcept {
    // It was woken for nothing, as by a transport's timer. Among threads, another may be at work.
    if (spent_ && owner_.engine_.lock().biased()) return advice::sleep;
    // Even with a core for each rank, some other program may want it, so spinning is broken by
    // yields after some tens of microseconds. Yielding to nobody costs about a quarter of one.
    if (!owner_.crowded_) {
      if (++polls_ <= eager_looks) return advice::look;
      if (polls_ < first_spins || polls_ % spins_between_yields != 0) return advice::spin;
    }
    if (++yields_ % yields_between_clocks != 0) return advice::yield;
    const auto now = std::chrono::steady_clock::now();
    if (what.since == decltype(now){}) what.since = now;
    if (yields_ == yields_between_clocks) idle_since_ = now;
    const auto limit = owner_.crowded_ || owner_.slept_long_ ? briefly_awake : longest_awake;
    spent_ = now - idle_since_ >= limit;
    return spent_ ? advice::sleep : advice::yield;
  }

 private:
  /// Enough for a prompt answer, which a pause would delay by tens of nanoseconds.
  static constexpr unsigned eager_looks = 16;
  static constexpr unsigned first_spins = 1024;
  static constexpr unsigned spins_between_yields = 128;
  static constexpr unsigned yields_between_clocks = 8;

  const waiter& owner_;
  unsigned polls_ = 0;
  unsigned yields_ = 0;
  bool spent_ = false;
  std::chrono::steady_clock::time_point idle_since_{};
};

waiter::waiter(engine& owner, bool rationed)
    : engine_(owner), crowded_(owner.crowded()), core_(rationed) {
  engine_.set_blocker(this);
}

waiter::~waiter() { engine_.set_blocker(nullptr); }

void waiter::wait(blocked_wait& what) noexcept {
  ownership& lock = engine_.lock();
  lock.enter();
  blocked_.push_back(what);
  if (armed_ && !has_sleepers()) rouse();  // The progress thread had taken over.
  const bool resumes = what.resumes_coroutines && engine_depth == 1;

  for (patience idle(*this);;) {
    bool moved = engine_.poll();
    if (resumes) moved |= engine_.run_application_lane();
    if (what.over(engine_.completions())) break;
    if (!lock.biased()) step_aside(moved);
    if (moved) {
      idle.reset();
      continue;
    }
    const patience::advice advice = idle.next(what);
    if (advice == patience::advice::look) continue;
    if (advice == patience::advice::spin) {
      relax();
      continue;
    }
    if ((advice == patience::advice::sleep || !yield()) && sleep(what)) idle.reset();
  }
  what.unlink();
  lock.leave();
}

/// Returns false if a sleep would be better.
bool waiter::yield() noexcept {
  ownership& lock = engine_.lock();
  engine_.hasten();
  // A biased lock stays held, or the progress thread would take a long yield for an absence.
  if (!lock.biased()) lock.leave_unchanged();
  const bool yielded = core_.try_yield();
  if (!lock.biased()) lock.enter();
  return yielded;
}

/// Lets other threads in. The mutex is not fair, so a thread that wants it is given time.
void waiter::step_aside(bool changed) noexcept {
  ownership& lock = engine_.lock();
  const bool wanted = lock.wanted();
  lock.leave(changed);
  if (wanted) ::sched_yield();
  lock.enter();
}

bool waiter::prepare_to_sleep(std::vector<pollfd>& descriptors) noexcept {
  // A transport knows that frames wait for room only if the last one offered was refused.
  if (engine_.poll()) {
    rouse();
    return false;
  }
  armed_ = true;
  for (event_source* source : engine_.sources()) source->arm();
  if (engine_.poll_all()) {
    rouse();
    return false;
  }
  for (const event_source* source : engine_.sources()) {
    if (const int fd = source->descriptor(); fd >= 0) descriptors.push_back({fd, POLLIN, 0});
  }
  return true;
}

void waiter::add_bell(int bell) noexcept {
  bells_to_ring_.push_back(bell);
  engine_.lock().set_sleepers(this);
}

void waiter::rouse() noexcept {
  if (std::exchange(armed_, false)) {
    for (event_source* source : engine_.sources()) source->disarm();
  }
  for (const int bell : bells_to_ring_) ::eventfd_write(bell, 1);
  bells_to_ring_.clear();
  engine_.lock().set_sleepers(nullptr);
}

/// Returns whether anything happened.
bool waiter::sleep(blocked_wait& what) noexcept {
  watched_.clear();
  if (!prepare_to_sleep(watched_)) return true;
  // Another thread may have run since the caller looked.
  const bool resumable = what.resumes_coroutines && engine_depth == 1;
  if (what.over() || (resumable && engine_.application_lane_ready())) {
    rouse();
    return true;
  }

  if (spare_bells_.empty()) spare_bells_.emplace_back(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  unique_fd bell = std::move(spare_bells_.back());
  spare_bells_.pop_back();
  std::vector<pollfd> descriptors = std::move(watched_);  // Other threads may sleep meanwhile.
  descriptors.push_back({bell.get(), POLLIN, 0});
  add_bell(bell.get());
  if (what.thread == 0) what.thread = ::gettid();
  const auto began = std::chrono::steady_clock::now();
  if (what.since == decltype(began){}) what.since = began;
  what.asleep = true;
  tally(counter::sleeps);
  sleeping_.fetch_add(1, std::memory_order_relaxed);

  ownership& lock = engine_.lock();
  lock.leave_unchanged();
  // Out of descriptors there is no bell, so other threads cannot wake this one: look up often.
  call_stack stack;
  if (::poll(descriptors.data(), descriptors.size(), bell ? 10 : 1) == 0) {
    stack.capture();  // It takes microseconds, which only a long sleep has to spare.
    what.stack.store(&stack, std::memory_order_release);
    ::poll(descriptors.data(), descriptors.size(), bell ? -1 : 1);
  }
  lock.enter();
  what.stack.store(nullptr, std::memory_order_relaxed);

  sleeping_.fetch_sub(1, std::memory_order_relaxed);
  what.asleep = false;
  slept_long_ = std::chrono::steady_clock::now() - began > longest_awake;
  watched_ = std::move(descriptors);
  if (remove_bell(bell.get())) {
    rouse();  // Disarming would leave the other sleepers deaf.
  } else {
    eventfd_t rings = 0;
    ::eventfd_read(bell.get(), &rings);
  }
  if (bell) spare_bells_.push_back(std::move(bell));
  if (!engine_.poll_all()) return false;
  rouse();
  return true;
}

void waiter::after_poll(bool moved) noexcept {
  if (!moved && on_vain_poll) on_vain_poll();
  // Threads may lose each other's counts here, which does no harm.
  const unsigned vain = moved ? 0 : vain_polls_.load(std::memory_order_relaxed) + 1;
  const bool yields = vain == (crowded_ ? 8U : 4096U);
  vain_polls_.store(yields ? 0 : vain, std::memory_order_relaxed);
  if (yields) ::sched_yield();
}

}  // namespace onward::detail
