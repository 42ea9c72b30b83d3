#include <onward/routine.hpp>

#include <new>

#include "engine/access.hpp"
#include "engine/engine.hpp"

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
  const bool ours = failure.code().category() == error_category();
  failure_ = ours ? static_cast<errc>(failure.code().value()) : errc::internal;
}

void routine::fail_with_current_exception() noexcept {
  constexpr int nobody = onward::error::no_peer;
  try {
    throw;
  } catch (const onward::error& failure) {
    fail(failure);
  } catch (const std::bad_alloc&) {
    fail({errc::out_of_resources, "routine", nobody, "out of memory"});
  } catch (const std::exception& other) {
    fail({errc::internal, "routine", nobody, other.what()});
  } catch (...) {
    fail({errc::internal, "routine", nobody, "an exception of unknown type"});
  }
}

error routine::error() const {
  try {
    std::rethrow_exception(first_failure_);
  } catch (const onward::error& failure) {
    return failure;
  }
}

}  // namespace onward
