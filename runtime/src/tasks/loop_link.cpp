#include <onward/detail/loop_link.hpp>
#include <onward/task.hpp>

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <vector>

#include "engine/engine.hpp"
#include "engine/waiter.hpp"
#include "support/notes.hpp"

namespace onward::detail {

struct loop_link::state {
  engine& owner = current_engine();
  waiter& blocker = *owner.blocker();
  unique_fd events{::epoll_create1(EPOLL_CLOEXEC)};
  unique_fd bell{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
  bool armed = false;
  int vain_turns = 0;

  void wake_up() noexcept {
    if (!std::exchange(armed, false)) return;
    const engine::guard hold(owner);
    blocker.remove_bell(bell.get());
    blocker.rouse();
    eventfd_t rings = 0;
    ::eventfd_read(bell.get(), &rings);
    owner.poll_all();
  }

  bool arm() noexcept {
    std::vector<pollfd> descriptors{{bell.get(), POLLIN, 0}};
    owner.lock().enter();
    armed = !owner.application_lane_ready() && blocker.prepare_to_sleep(descriptors);
    if (armed) blocker.add_bell(bell.get());
    owner.lock().leave(!armed);
    // Sources come and go. Adding one that is there already does no harm.
    for (const pollfd& source : descriptors) {
      epoll_event wanted{EPOLLIN, {}};
      ::epoll_ctl(events.get(), EPOLL_CTL_ADD, source.fd, &wanted);
    }
    return armed;
  }
};

loop_link::loop_link() : state_(std::make_unique<state>()) {
  if (!state_->events || !state_->bell) throw_system_failure("cannot make an epoll set");
}

loop_link::~loop_link() { state_->wake_up(); }

bool loop_link::poll_or_arm() noexcept {
  // The loop's own handlers get their turn between short bursts of polls.
  constexpr int polls_in_a_turn = 32;
  constexpr int turns_before_sleep = 32;
  state_->wake_up();
  for (int i = 0; i != polls_in_a_turn; ++i) {
    if (!state_->owner.progress()) continue;
    state_->vain_turns = 0;
    return false;
  }
  if (!state_->owner.crowded() && ++state_->vain_turns < turns_before_sleep) return false;
  return state_->arm();
}

int loop_link::descriptor() const noexcept { return state_->events.get(); }

}  // namespace onward::detail
