#include <onward/scope.hpp>

#include "engine/access.hpp"
#include "engine/engine.hpp"
#include "support/failures.hpp"

namespace onward {

struct scope::child : detail::list_hook, detail::pooled {
  child(scope& parent, task<>&& spawned) noexcept : owner(parent), work(std::move(spawned)) {}

  scope& owner;
  task<> work;
};

scope::scope() : engine_(&detail::current_engine()) {}

scope::~scope() {
  {
    const detail::engine::guard hold(*engine_);
    for (child& each : children_) detail::access::forget_continuation(each.work);
    cancel();
    while (!joins_.empty()) engine_->complete(joins_.pop_front(), errc::cancelled);
  }
  while (!children_.empty()) delete &children_.pop_front();
}

void scope::spawn(task<> work) {
  auto* spawned = new child(*this, std::move(work));
  {
    const detail::engine::guard hold(*engine_);
    if (cancelled_) spawned->work.cancel();
    ++starting_;
  }
  // Outside the lock, and outside the list, where a cancellation would meet it half started.
  if (!spawned->work.started()) spawned->work.start();
  {
    const detail::engine::guard hold(*engine_);
    --starting_;
    children_.push_back(*spawned);
    if (cancelled_) spawned->work.cancel();
    if (spawned->work.notify(&on_child_done, spawned)) return;
  }
  on_child_done(spawned);
}

void scope::on_child_done(void* finished) noexcept {
  const std::unique_ptr<child> ended(static_cast<child*>(finished));
  scope& owner = ended->owner;
  std::exception_ptr failure;
  try {
    ended->work.await_resume();
  } catch (...) {
    failure = std::current_exception();
  }
  const detail::engine::guard hold(*owner.engine_);
  ended->unlink();
  const bool obeyed = owner.cancelled_ && ended->work.error_code() == errc::cancelled;
  if (failure && !obeyed && !owner.failure_) {
    owner.failure_ = failure;
    owner.cancel();
  }
  owner.finish_joins();
}

void scope::cancel() noexcept {
  const detail::engine::guard hold(*engine_);
  if (std::exchange(cancelled_, true)) return;
  for (child& each : children_) each.work.cancel();
}

scope::join_operation scope::join() noexcept { return join_operation(*this); }

void scope::finish_joins() noexcept {
  if (!children_.empty() || starting_ != 0 || joins_.empty()) return;
  const std::exception_ptr failure = std::exchange(failure_, nullptr);
  cancelled_ = false;
  while (!joins_.empty()) {
    join_operation& waiting = joins_.pop_front();
    waiting.exception_ = failure;
    engine_->complete(waiting, failure              ? detail::code_of(waiting.error())
                               : waiting.withdrawn_ ? errc::cancelled
                                                    : errc{});
  }
}

scope::join_operation::~join_operation() {
  if (!started() || done()) return;
  const detail::engine::guard hold(*engine_);
  if (phase() == phase_t::pending) unlink();
  forget_continuation();
}

void scope::join_operation::start() noexcept {
  const detail::engine::guard hold(*engine_);
  detail::engine::begin(*this);
  scope_->joins_.push_back(*this);
  scope_->finish_joins();
}

void scope::join_operation::withdraw() noexcept {
  withdrawn_ = true;
  scope_->cancel();
  if (!started()) start();
}

error scope::join_operation::error() const {
  return exception_ ? detail::as_error(exception_, "task")
                    : detail::plain_error(errc::cancelled, "join");
}

void scope::join_operation::await_resume() const {
  if (exception_) std::rethrow_exception(exception_);
  operation::await_resume();
}

}  // namespace onward
