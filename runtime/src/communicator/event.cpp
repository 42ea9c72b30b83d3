#include <onward/event.hpp>

#include <onward/routine.hpp>

#include "engine/engine.hpp"
#include "support/failures.hpp"

namespace onward {

event::event(const communicator& comm, call_site site) noexcept
    : operation(detail::engine_of(comm), detail::operation_kind::event, site) {}

void event::start() noexcept {
  const detail::engine::guard hold(*engine_);
  if (!started()) detail::engine::begin(*this);
}

void event::set() noexcept {
  const detail::engine::guard hold(*engine_);
  if (!started() || phase() == phase_t::pending) engine_->complete(*this);
}

void event::withdraw() noexcept { engine_->complete(*this, errc::cancelled); }

error event::error() const { return detail::plain_error(failure_, "event"); }

}  // namespace onward
