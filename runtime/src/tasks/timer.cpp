#include <onward/timer.hpp>

#include <sys/timerfd.h>

#include <algorithm>
#include <vector>

#include "engine/engine.hpp"
#include "support/failures.hpp"
#include "support/unique_fd.hpp"

namespace onward {
namespace detail {

/// The pending timers, as a binary heap in which each knows its place, so that the usual fate of a
/// deadline, to be cancelled, is cheap. The kernel hears of one only before a sleep.
class timer_queue final : public event_source {
 public:
  explicit timer_queue(engine& owner)
      : engine_(owner), alarm_(::timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK)) {
    if (!alarm_) owner.on_fatal("cannot make a timerfd; raise ulimit -n");
  }

  void add(timer& op) {
    ++engine_.outside_waits;
    heap_.push_back(&op);
    settle(op, heap_.size() - 1);
    busy_ = true;
  }
  void finish(timer& op, errc failure) noexcept {
    --engine_.outside_waits;
    timer& last = *heap_.back();
    heap_.pop_back();
    if (&last != &op) settle(last, op.place_);
    busy_ = !heap_.empty();
    engine_.complete(op, failure);
  }

  bool poll() noexcept override {
    if (heap_.empty()) return false;
    const auto now = timer::clock::now();
    const std::size_t before = heap_.size();
    while (!heap_.empty() && heap_.front()->due_ <= now) finish(*heap_.front(), {});
    return heap_.size() != before;
  }
  void arm() noexcept override {
    if (heap_.empty()) return;
    using std::chrono::nanoseconds;
    const auto due = std::max<nanoseconds>(heap_.front()->due_.time_since_epoch(), nanoseconds(1));
    set_alarm({due.count() / std::nano::den, due.count() % std::nano::den});
    alarm_set_ = true;
  }
  void disarm() noexcept override {
    if (std::exchange(alarm_set_, false)) set_alarm({});
  }
  [[nodiscard]] int descriptor() const noexcept override { return alarm_.get(); }

 private:
  void set_alarm(timespec when) noexcept {
    const itimerspec setting{{}, when};
    ::timerfd_settime(alarm_.get(), TFD_TIMER_ABSTIME, &setting, nullptr);
  }

  /// Fills the hole at `place` with `op`, moving up or down as its time demands.
  void settle(timer& op, std::size_t place) noexcept {
    const auto move_hole_to = [&](std::size_t other) {
      (heap_[place] = heap_[other])->place_ = place;
      place = other;
    };
    while (place != 0 && op.due_ < heap_[(place - 1) / 2]->due_) move_hole_to((place - 1) / 2);
    for (std::size_t child = 0; (child = 2 * place + 1) < heap_.size(); move_hole_to(child)) {
      if (child + 1 < heap_.size() && heap_[child + 1]->due_ < heap_[child]->due_) ++child;
      if (op.due_ <= heap_[child]->due_) break;
    }
    (heap_[place] = &op)->place_ = place;
  }

  engine& engine_;
  unique_fd alarm_;
  bool alarm_set_ = false;
  std::vector<timer*> heap_;
};

}  // namespace detail

/// Even a timer that is due waits for a poll, so that a deadline in the past still lets its
/// operation take what is there already.
void timer::start() noexcept {
  const detail::engine::guard hold(*engine_);
  detail::engine::begin(*this);
  engine_->source_of_type<detail::timer_queue>().add(*this);
}

void timer::withdraw() noexcept {
  engine_->source_of_type<detail::timer_queue>().finish(*this, errc::cancelled);
}

error timer::error() const { return detail::plain_error(failure_, "timer"); }

}  // namespace onward
