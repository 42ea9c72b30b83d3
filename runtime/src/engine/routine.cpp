#include <onward/routine.hpp>

#include "engine/access.hpp"
#include "engine/engine.hpp"
#include "support/failures.hpp"

namespace onward {

void routine::start() noexcept {
  const detail::engine::guard hold(*engine_);
  detail::engine::begin(*this);
  std::coroutine_handle<promise_type>::from_address(body_.address()).promise().owner_ = this;
  continue_body(this);
}

void routine::continue_body(void* self) noexcept {
  auto& running = *static_cast<routine*>(self);
  running.awaited_ = nullptr;
  running.body_.resume();
  if (running.body_.done()) running.finish();
}

bool routine::suspend_on(operation& step) noexcept {
  awaited_ = &step;
  const auto lane = on_application_thread_ ? detail::lane::foreground : detail::lane::background;
  return step.notify(&continue_body, this, lane);
}

void routine::finish() noexcept {
  // The frame may hold the last reference to engine state, so it goes while the lock is held.
  std::exchange(body_, {}).destroy();
  engine_->complete(*this, failure_);
}

void routine::fail(const onward::error& failure) noexcept {
  if (first_failure_) return;
  first_failure_ = std::make_exception_ptr(failure);
  failure_ = detail::code_of(failure);
}

void routine::fail_with_current_exception() noexcept {
  fail(detail::as_error(std::current_exception(), "routine"));
}

error routine::error() const {
  return first_failure_ ? detail::as_error(first_failure_, "routine")
                        : engine_->explain(failure_, "routine", any_source, any_source);
}

}  // namespace onward
