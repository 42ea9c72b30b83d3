#include "engine/progress_thread.hpp"

#include <sys/eventfd.h>

#include "engine/engine.hpp"
#include "engine/waiter.hpp"
#include "observe/counters.hpp"
#include "support/notes.hpp"
#include "support/threads.hpp"

namespace onward::detail {
namespace {

using namespace std::chrono_literals;

// Each look takes the core from the application for a few microseconds.
constexpr auto usual_interval = 5000us;
constexpr auto hurried_interval = 500us;
constexpr auto sleepy_interval = 20000us;
/// The looks of more would add up to the whole core, so theirs are further apart.
constexpr int most_ranks_per_core = 32;
constexpr int looks_after_a_burst = 200;

constexpr std::size_t own_descriptors = 2;

}  // namespace

progress_thread::progress_thread(engine& owner, waiter& blocker, options chosen)
    : engine_(owner),
      waiter_(blocker),
      options_(std::move(chosen)),
      bell_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)),
      watched_{{bell_.get(), POLLIN, 0}, {options_.lifeline, POLLRDHUP, 0}} {
  if (!bell_) throw_system_failure("cannot make an eventfd");
  if (options_.makes_progress) engine_.on_burst_queued = [this] { hurry(); };
  thread_ = start_service_thread("onward-progress", [this] { run(); });
}

progress_thread::~progress_thread() {
  stopping_.store(true);
  ::eventfd_write(bell_.get(), 1);
  thread_.join();
  engine_.on_burst_queued = nullptr;
}

/// Sends are queued that only a poll will release, so the application's absence must be noticed
/// within about a millisecond.
void progress_thread::hurry() noexcept {
  if (hurried_looks_.load(std::memory_order_relaxed) > looks_after_a_burst / 2) return;
  if (hurried_looks_.exchange(looks_after_a_burst) <= 0) ::eventfd_write(bell_.get(), 1);
}

void progress_thread::run() noexcept {
  ownership& lock = engine_.lock();
  std::uint64_t visits = 0;
  std::uint64_t polls = 0;
  const auto changed = [](std::uint64_t& seen, std::uint64_t now) {
    return std::exchange(seen, now) != now;
  };
  while (!stopping_.load()) {
    const bool stirred = rest();
    // A call that only starts something makes no progress for the rest, so polls are what counts.
    const bool away = !changed(polls, engine_.polls()) && !waiter_.has_sleepers();
    const bool undisturbed = !changed(visits, lock.visits()) && !stirred;
    const bool in_charge = watched_.size() > own_descriptors;
    if (away && in_charge && undisturbed) continue;
    watched_.resize(own_descriptors);
    if (away && options_.makes_progress && lock.try_visit()) {
      if (!waiter_.has_sleepers()) {
        // An armed event loop may be busy with other work. Until a source stirs it stays armed.
        if (stirred || !waiter_.has_bells()) waiter_.rouse();
        tally(counter::background_turns);
        serve();
      }
      lock.end_visit();
    }
  }
}

/// Polls until nothing moves for a while, and then leaves the sources armed; or until the
/// application is back.
void progress_thread::serve() noexcept {
  using clock = std::chrono::steady_clock;
  constexpr std::chrono::microseconds lingering(30);
  clock::time_point until{};
  while (!engine_.lock().wanted() && !stopping_.load(std::memory_order_relaxed)) {
    if (engine_.poll_all()) {
      waiter_.rouse();
      until = clock::now() + lingering;
    } else if (clock::now() >= until && waiter_.prepare_to_sleep(watched_)) {
      return;
    }
  }
}

/// Returns whether a source has something to do.
bool progress_thread::rest() noexcept {
  auto interval = waiter_.has_sleepers() ? sleepy_interval : usual_interval;
  if (hurried_looks_.load() > 0) {
    hurried_looks_.fetch_sub(1);
    interval = hurried_interval;
  }
  interval *= 1 + options_.ranks_per_core / most_ranks_per_core;
  const timespec limit{interval / 1s, interval % 1s / 1ns};
  int ready = ::ppoll(watched_.data(), watched_.size(), options_.makes_progress ? &limit : nullptr,
                      nullptr);
  if (ready <= 0) return false;
  if (watched_[0].revents != 0) {
    eventfd_t rings = 0;
    ::eventfd_read(bell_.get(), &rings);
    --ready;
  }
  if (watched_[1].revents != 0) options_.on_launcher_lost();
  return ready != 0;
}

}  // namespace onward::detail
