#pragma once

#include <array>
#include <atomic>
#include <cassert>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <typeindex>
#include <utility>
#include <vector>

#include "engine/condition.hpp"
#include "engine/ownership.hpp"
#include "transport/event_source.hpp"

namespace onward::detail {

class waiter;

/// Sets what current_engine() returns. With null, that throws.
void set_current_engine(engine* owner) noexcept;

/// One rank's progress: the sources that it polls, and the continuations that they make ready. It
/// has no clock and makes no system call, so a simulator can run thousands. Blocking is the
/// waiter's job.
class engine {
 public:
  engine(const engine&) = delete;
  engine& operator=(const engine&) = delete;

  /// Holds the engine for the application, or nests within a hold that this thread already has.
  class guard {
   public:
    explicit guard(engine& owner) noexcept : lock_(owner.lock_) { lock_.enter(); }
    ~guard() { lock_.leave(); }
    guard(const guard&) = delete;
    guard& operator=(const guard&) = delete;

   private:
    ownership& lock_;
  };

  /// One turn for the application: poll(), then the application lane. Takes the lock itself.
  /// Returns whether anything happened.
  bool progress() noexcept;
  /// progress(), for a caller that is likely to ask again at once: it may yield the core.
  void poll_for_caller() noexcept;

  /// How often poll() has run. Any thread may ask.
  [[nodiscard]] std::uint64_t polls() const noexcept {
    return polls_.load(std::memory_order_relaxed);
  }

  /// Whether this host's ranks outnumber its cores.
  [[nodiscard]] bool crowded() const noexcept { return crowded_; }
  ownership& lock() noexcept { return lock_; }

  /// What blocks for this engine. With none, a wait spins on progress().
  [[nodiscard]] waiter* blocker() const noexcept { return waiter_; }
  void set_blocker(waiter* blocker) noexcept { waiter_ = blocker; }

  /// Ends the job over something that no operation can report. The default prints and aborts.
  std::function<void(const std::string& cause)> on_fatal;
  /// If set, sends may be queued to leave together, and this is told when one is: somebody must
  /// then poll soon. If not, every send leaves at once.
  std::function<void()> on_burst_queued;

  // Everything below needs the lock.

  /// Polls the busy sources, and now and then the others; tests the conditions; runs the
  /// lanes that belong inside. Returns whether anything happened.
  bool poll() noexcept {
    assert(engine_depth != 0);
    polls_.store(polls() + 1, std::memory_order_relaxed);
    if (--polls_until_all_ <= 0) [[unlikely]] {
      return poll_all();
    }
    bool moved = false;
    for (event_source* source : sources_) {
      if (source->busy()) moved |= source->poll();
    }
    return finish_poll() || moved;
  }
  /// Runs the continuations of the application lane, and lets go of the lock, which must not be
  /// nested, around each. Returns whether there were any.
  [[gnu::always_inline]] bool run_application_lane() noexcept {
    // A bound, so that coroutines which keep each other ready do not starve the transports.
    int count = 0;
    for (; count != 1024 && application_lane_ready(); ++count) {
      const auto [run, context] = take_next(queue(lane::application));
      lock_.leave();
      run(context);
      lock_.enter();
    }
    return count != 0;
  }
  /// Like poll(), with every source.
  bool poll_all() noexcept;
  /// For a caller whose polls are far apart: brings the next poll of every source nearer.
  void hasten() noexcept { polls_until_all_ -= polls_between_all / 16; }

  /// The source must stay alive until it is removed, or the engine is gone.
  void add_source(event_source& source);
  void remove_source(event_source& source) noexcept;
  [[nodiscard]] std::span<event_source* const> sources() const noexcept { return sources_; }

  /// The engine's one source of this type, which is made from the engine when first asked for.
  template <class Source>
  Source& source_of_type() {
    std::shared_ptr<event_source>& own = own_sources_[typeid(Source)];
    if (!own) add_source(*(own = std::make_shared<Source>(*this)));
    return static_cast<Source&>(*own);
  }
  /// How many operations wait for a timer or for another thread. They keep this rank live.
  int outside_waits = 0;

  /// Every operation passes through these two. begin() may be left out for one that completes
  /// within its start().
  static void begin(operation& op) noexcept {
    op.phase_.store(operation::phase_t::pending, std::memory_order_relaxed);
  }
  /// `op` must be in no list. It may be destroyed by another thread as soon as this returns.
  void complete(operation& op, errc failure = {}) noexcept {
    assert(!op.linked());
    ++completions_;
    latest_ = &op;
    op.failure_ = failure;
    if (op.continuation_ == nullptr) {
      op.phase_.store(operation::phase_t::done, std::memory_order_release);
    } else {
      op.phase_.store(operation::phase_t::ready, std::memory_order_relaxed);
      queue(op.lane_).push_back(op);
    }
  }
  /// Of a pending operation, until begin() or complete().
  void interrupt(operation& op) noexcept {
    ++completions_;
    op.phase_.store(operation::phase_t::interrupted, std::memory_order_release);
  }
  /// A measure of activity, which changes whenever an operation becomes ready or done.
  [[nodiscard]] std::uint64_t completions() const noexcept { return completions_; }
  /// Where the operation was that completed last. It may be gone.
  [[nodiscard]] const void* latest_completion() const noexcept { return latest_; }
  [[nodiscard]] bool application_lane_ready() const noexcept {
    return !lanes_[static_cast<unsigned>(lane::application)].empty();
  }
  [[nodiscard]] bool continuations_ready() const noexcept {
    return !lanes_[0].empty() || !lanes_[1].empty() || !lanes_[2].empty();
  }

  void watch(condition& op) noexcept { conditions_.push_back(op); }
  [[nodiscard]] const list<condition>& conditions() const noexcept { return conditions_; }

 protected:
  explicit engine(bool crowded);
  ~engine();

 private:
  static constexpr int polls_between_all = 1024;

  list<operation>& queue(lane which) noexcept { return lanes_[static_cast<unsigned>(which)]; }
  bool finish_poll() noexcept {
    bool moved = !conditions_.empty() && test_conditions();
    if (!queue(lane::background).empty() || !queue(lane::foreground).empty()) {
      moved |= run_inner_lanes();
    }
    return moved;
  }
  bool test_conditions() noexcept;
  bool run_inner_lanes() noexcept;
  std::pair<continuation, void*> take_next(list<operation>& ready) noexcept {
    ++completions_;
    operation& op = ready.pop_front();
    const std::pair next(op.continuation_, op.continuation_context_);
    op.phase_.store(operation::phase_t::done, std::memory_order_release);
    return next;
  }

  ownership lock_;
  std::uint64_t completions_ = 0;
  const void* latest_ = nullptr;
  std::array<list<operation>, 3> lanes_;
  list<condition> conditions_;
  std::vector<event_source*> sources_;
  std::atomic<std::uint64_t> polls_ = 0;
  int polls_until_all_ = 0;
  waiter* waiter_ = nullptr;
  bool crowded_;
  std::map<std::type_index, std::shared_ptr<event_source>> own_sources_;
};

}  // namespace onward::detail
