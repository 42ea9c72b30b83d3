#include <onward/detail/stop_wait.hpp>

#include <sys/eventfd.h>

#include <atomic>

#include "engine/engine.hpp"
#include "support/failures.hpp"
#include "support/unique_fd.hpp"

namespace onward::detail {

/// A stop may be requested by any thread, which may not enter the engine. So it only rings, and
/// the engine looks for the tokens that have stopped.
class stop_queue final : public event_source {
 public:
  explicit stop_queue(engine& owner)
      : engine_(owner), bell_(::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) {
    if (!bell_) owner.on_fatal("cannot make an eventfd; raise ulimit -n");
  }

  void add(stop_wait& op) noexcept {
    ++engine_.outside_waits;
    waiting_.push_back(op);
    op.callback_.emplace(op.token_, stop_wait::ringer{this});
  }
  void finish(stop_wait& op, errc failure) noexcept {
    --engine_.outside_waits;
    op.callback_.reset();
    op.unlink();
    engine_.complete(op, failure);
  }
  void ring() noexcept {
    rung_.store(true);
    ::eventfd_write(bell_.get(), 1);
  }

  bool poll() noexcept override {
    if (!rung_.load(std::memory_order_relaxed) || !rung_.exchange(false)) return false;
    for (auto next = waiting_.begin(); next != waiting_.end();) {
      stop_wait& op = *next;
      ++next;
      if (op.token_.stop_requested()) finish(op, {});
    }
    return true;
  }
  void disarm() noexcept override {
    eventfd_t rings = 0;
    ::eventfd_read(bell_.get(), &rings);
  }
  [[nodiscard]] int descriptor() const noexcept override { return bell_.get(); }

 private:
  engine& engine_;
  unique_fd bell_;
  std::atomic<bool> rung_ = false;
  list<stop_wait> waiting_;
};

void stop_wait::ringer::operator()() const noexcept { queue->ring(); }

void stop_wait::start() noexcept {
  const engine::guard hold(*engine_);
  if (token_.stop_requested()) return engine_->complete(*this);
  engine::begin(*this);
  engine_->source_of_type<stop_queue>().add(*this);
}

void stop_wait::withdraw() noexcept {
  engine_->source_of_type<stop_queue>().finish(*this, errc::cancelled);
}

error stop_wait::error() const { return detail::plain_error(failure_, "stop"); }

}  // namespace onward::detail
