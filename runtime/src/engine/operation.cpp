// What every operation can do: be waited for, cancelled, continued and abandoned.

#include <algorithm>

#include "engine/access.hpp"
#include "engine/engine.hpp"
#include "engine/waiter.hpp"
#include "support/failures.hpp"

namespace onward {
namespace {

void drive(detail::engine& owner, detail::blocked_wait& wait) noexcept {
  if (detail::waiter* blocker = owner.blocker()) return blocker->wait(wait);
  while (!wait.over()) owner.progress();
}

}  // namespace

void operation::cancel() noexcept {
  const detail::engine::guard hold(*engine_);
  // Even before its own start, a composite may stand for operations that are under way.
  const bool may_have_parts = !started() && kind_ == detail::operation_kind::composite;
  if (phase() == phase_t::pending || phase() == phase_t::interrupted || may_have_parts) withdraw();
  if (phase() == phase_t::fresh) engine_->complete(*this, errc::cancelled);
}

void operation::forget_continuation() noexcept {
  continuation_ = nullptr;
  if (phase() != phase_t::ready) return;
  unlink();
  phase_.store(phase_t::done, std::memory_order_release);
}

bool operation::notify(detail::continuation run, void* context, detail::lane lane) noexcept {
  const detail::engine::guard hold(*engine_);
  if (done()) return false;
  continuation_ = run;
  continuation_context_ = context;
  lane_ = lane;
  return true;
}

void operation::refuse_move() const noexcept {
  engine_->on_fatal(
      "an operation was moved after it had started, which would lose or repeat its message; keep "
      "started operations in a std::deque, and pass them as lvalues");
}

void operation::block() noexcept {
  operation* const self = this;
  detail::blocked_wait wait({&self, 1}, detail::wait_kind::all, site_);
  drive(*engine_, wait);
}

void operation::abandon() noexcept {
  {
    const detail::engine::guard hold(*engine_);
    forget_continuation();
    if (!done()) withdraw();
  }
  if (done()) return;
  operation* const self = this;
  detail::blocked_wait wait({&self, 1}, detail::wait_kind::all, site_);
  // This is a destructor: resuming the user's coroutines here could re-enter what is half gone.
  wait.resumes_coroutines = false;
  drive(*engine_, wait);
}

void wait_all(std::span<operation* const> operations, call_site site) noexcept {
  detail::blocked_wait wait(operations, detail::wait_kind::all, site);
  if (!wait.over()) drive(detail::access::owner(*wait.operations.front()), wait);
}

std::size_t wait_any(std::span<operation* const> operations, call_site site) noexcept {
  const auto real = std::ranges::find_if(operations, [](operation* op) { return op != nullptr; });
  if (real == operations.end()) return operations.size();
  detail::blocked_wait wait(operations, detail::wait_kind::any, site);
  drive(detail::access::owner(**real), wait);
  return wait.first_done;
}

namespace detail {

const void* poll_for(const operation& pending) noexcept {
  engine& owner = access::owner(pending);
  const engine::guard hold(owner);
  const std::uint64_t before = owner.completions();
  owner.poll();
  return owner.completions() != before ? owner.latest_completion() : nullptr;
}

void condition::start() noexcept {
  const engine::guard hold(*engine_);
  if (test()) return engine_->complete(*this);
  engine::begin(*this);
  engine_->watch(*this);
}

void condition::withdraw() noexcept {
  unlink();
  engine_->complete(*this, errc::cancelled);
}

error condition::error() const { return plain_error(failure_, "wait"); }

}  // namespace detail
}  // namespace onward
