#include <onward/task.hpp>

#include "engine/access.hpp"
#include "engine/engine.hpp"
#include "support/failures.hpp"

namespace onward::detail {

task_base::~task_base() {
  if (started() && !done()) {
    const engine::guard hold(*engine_);
    forget_continuation();
    // What it awaits may live outside the frame, and must not resume it later.
    if (awaited_ != nullptr) {
      access::forget_continuation(*awaited_);
      awaited_->cancel();
    }
  }
  if (body_) body_.destroy();
}

void task_base::start() noexcept {
  promise_->owner_ = this;
  {
    const engine::guard hold(*engine_);
    engine::begin(*this);
  }
  body_.resume();
}

bool task_base::suspend_on(operation& step) noexcept {
  const engine::guard hold(*engine_);
  if (cancelled_.load(std::memory_order_relaxed)) step.cancel();
  const bool suspends = step.notify(&continue_body, this);
  if (suspends) awaited_ = &step;
  return suspends;
}

void task_base::continue_body(void* self) noexcept {
  auto& resumed = *static_cast<task_base*>(self);
  {
    // A deadline may cancel this task from the progress thread.
    const engine::guard hold(*resumed.engine_);
    resumed.awaited_ = nullptr;
  }
  resumed.body_.resume();
}

void task_base::withdraw() noexcept {
  if (cancelled_.exchange(true, std::memory_order_relaxed)) return;
  if (awaited_ != nullptr) awaited_->cancel();
}

void task_base::finish() noexcept {
  const errc failure = promise_->exception_ ? code_of(error()) : errc{};
  const engine::guard hold(*engine_);
  engine_->complete(*this, failure);
}

error task_base::error() const {
  return promise_->exception_ ? as_error(promise_->exception_, "task")
                              : detail::plain_error(failure_, "task");
}

void task_base::rethrow_failure() const {
  if (promise_->exception_) std::rethrow_exception(promise_->exception_);
  throw error();
}

}  // namespace onward::detail
