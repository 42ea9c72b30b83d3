#include <onward/routine.hpp>

#include <cassert>
#include <cstring>

#include "engine/access.hpp"
#include "engine/engine.hpp"
#include "support/failures.hpp"

namespace onward {

void routine::start() noexcept {
  const detail::engine::guard hold(*engine_);
  detail::engine::begin(*this);
  if (opening_ && open()) return finish();
  std::coroutine_handle<promise_type>::from_address(body_.address()).promise().owner_ = this;
  if (resume_body()) return;
  // Nothing can resume it while the lock is held.
  ::fegetmode(&float_mode_);
  starts_awaited_ = false;
}

void routine::start_awaited() noexcept {
  starts_awaited_ = true;
  start();
}

void routine::continue_body(void* self) noexcept {
  auto& running = *static_cast<routine*>(self);
  femode_t own{};
  ::fegetmode(&own);
  const bool differs = std::memcmp(&own, &running.float_mode_, sizeof own) != 0;
  if (differs) ::fesetmode(&running.float_mode_);
  running.resume_body();
  if (differs) ::fesetmode(&own);
}

/// These two return whether it is done.
[[gnu::always_inline]] inline bool routine::open() noexcept try {
  std::optional<routine> rest = opening_->begin(*this);
  if (!rest) return true;
  assert(!rest->opening_ && !rest->started());
  body_ = std::exchange(rest->body_, {});
  return false;
} catch (...) {
  fail_with_current_exception();
  return true;
}

bool routine::resume_body() noexcept {
  awaited_ = nullptr;
  body_.resume();
  if (!body_.done()) return false;
  std::exchange(body_, {}).destroy();
  finish();
  return true;
}

/// The body and the opening may hold the last reference to engine state, so they go under the lock.
inline void routine::finish() noexcept {
  opening_.reset();
  engine_->complete(*this, failure_);
}

bool routine::suspend_on(operation& step) noexcept {
  awaited_ = &step;
  const auto lane = on_application_thread_ ? detail::lane::foreground : detail::lane::background;
  return step.notify(&continue_body, this, lane);
}

void routine::fail(const onward::error& failure) noexcept {
  if (first_failure_) return;
  first_failure_ = std::make_exception_ptr(failure);
  failure_ = detail::code_of(failure);
  if (parent_ != nullptr) parent_->fail(failure);
}

void routine::fail_with_current_exception() noexcept {
  fail(detail::as_error(std::current_exception(), "routine"));
}

error routine::error() const {
  return first_failure_ ? detail::as_error(first_failure_, "routine")
                        : detail::plain_error(failure_, "routine");
}

}  // namespace onward
