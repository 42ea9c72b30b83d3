#include <onward/detail/group.hpp>

#include <algorithm>

#include "engine/access.hpp"
#include "engine/engine.hpp"
#include "support/failures.hpp"

namespace onward::detail {

void group::start_parts(std::span<part> parts) noexcept {
  {
    const engine::guard hold(*engine_);
    engine::begin(*this);
    parts_ = parts;
    left_ = parts.size() + 1;
    if (ending_ && !parts.empty()) parts.front().op->cancel();
  }
  for (part& each : parts) {
    // Outside the lock, as a task's start runs the user's code.
    if (!each.op->started()) each.op->start();
    const engine::guard hold(*engine_);
    ++begun_;
    if (ending_) each.op->cancel();
    if (!each.op->notify(&on_part_done, &each, lane::background)) on_part_done(&each);
    if (ending_ && begun_ != parts.size()) parts[begun_].op->cancel();
  }
  const engine::guard hold(*engine_);
  count_down();
}

void group::on_part_done(void* finished) noexcept {
  const auto [op, owner] = *static_cast<part*>(finished);
  if (!owner->ending_ && (owner->rule_ == ends_on::completion || op->failed())) {
    owner->decider_ = op;
    owner->withdraw();
  }
  owner->count_down();
}

void group::count_down() noexcept {
  if (--left_ == 0) engine_->complete(*this, verdict());
}

void group::withdraw() noexcept {
  if (std::exchange(ending_, true)) return;
  if (!started()) return start();  // Which now starts no part, but waits for those under way.
  for (const part& each : parts_.first(begun_)) each.op->cancel();
}

errc group::verdict() const noexcept {
  if (decider_ != nullptr && decider_->failed()) return access::failure(*decider_);
  const bool whole = std::ranges::none_of(parts_, [](const part& p) { return p.op->failed(); });
  return whole ? errc{} : errc::cancelled;
}

void group::leave_parts() noexcept {
  if (!started() || done()) return;
  const engine::guard hold(*engine_);
  forget_continuation();
  for (const part& each : parts_) access::forget_continuation(*each.op);
  withdraw();
}

error group::error() const {
  if (decider_ != nullptr && decider_->failed()) return decider_->error();
  return detail::plain_error(errc::cancelled, "wait");
}

}  // namespace onward::detail
