#include "simulator/blocking_call.hpp"

#include <sanitizer/common_interface_defs.h>

#include <utility>

// AddressSanitizer must know which stack is in use when an exception unwinds it.
#pragma weak __sanitizer_start_switch_fiber
#pragma weak __sanitizer_finish_switch_fiber

namespace onward::simulator {
namespace {

constexpr std::size_t call_stack_size = std::size_t{256} << 10U;

blocking_call* starting_call = nullptr;  // makecontext passes no pointer.

void announce_switch(void** fake_stack, const void* to, std::size_t size) {
  if (__sanitizer_start_switch_fiber != nullptr) {
    __sanitizer_start_switch_fiber(fake_stack, to, size);
  }
}
void confirm_switch(void* fake_stack, const void** from, std::size_t* size) {
  if (__sanitizer_finish_switch_fiber != nullptr) {
    __sanitizer_finish_switch_fiber(fake_stack, from, size);
  }
}

}  // namespace

blocking_call::blocking_call(detail::engine& owner, std::function<void()> call)
    : condition(owner, detail::peer_id::any),
      call_(std::move(call)),
      stack_(detail::mapping::anonymous(call_stack_size)) {
  ::getcontext(&own_);
  own_.uc_stack.ss_sp = stack_.data();
  own_.uc_stack.ss_size = stack_.size();
  own_.uc_link = &caller_;
  ::makecontext(&own_, run, 0);
}

bool blocking_call::take_turn() {
  if (returned_) return false;
  if (engine_->completions() != completions_seen_) idle_turns_ = 0;
  completions_seen_ = engine_->completions() + 2;  // What ends this turn becomes ready, and done.

  // The application's lane runs after each poll, and is the one place where the lock is let go.
  detail::until polled(*engine_, detail::peer_id::any, [this] { return running_; });
  polled.start();
  polled.notify(give_way, this);

  starting_call = this;
  running_ = true;
  void* fake_stack = nullptr;
  announce_switch(&fake_stack, stack_.data(), stack_.size());
  ::swapcontext(&caller_, &own_);
  confirm_switch(fake_stack, nullptr, nullptr);
  running_ = false;
  // What a poll has found is acted on in the turn after it.
  return returned_ || ++idle_turns_ <= 2;
}

void blocking_call::run() noexcept {
  blocking_call& self = *starting_call;
  confirm_switch(nullptr, &self.caller_stack_, &self.caller_stack_size_);
  try {
    self.call_();
  } catch (const onward::error& failure) {
    self.thrown = failure;
  }
  self.returned_ = true;
  announce_switch(nullptr, self.caller_stack_, self.caller_stack_size_);
}

void blocking_call::give_way(void* self) noexcept {
  auto& call = *static_cast<blocking_call*>(self);
  void* fake_stack = nullptr;
  announce_switch(&fake_stack, call.caller_stack_, call.caller_stack_size_);
  ::swapcontext(&call.own_, &call.caller_);
  confirm_switch(fake_stack, nullptr, nullptr);
}

}  // namespace onward::simulator
