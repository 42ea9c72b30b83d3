#include "collectives/board_rounds.hpp"

namespace onward::detail {

void block_until(engine& owner, const board& shared, const board_event& event, board_wait& wait,
                 std::exception_ptr& failure) noexcept {
  // A peer that is running answers sooner than the engine can go round its sources.
  constexpr int direct_looks = 1024;
  if (!owner.map().crowded) {
    for (int look = 0; look < direct_looks; ++look) {
      if (event.happened()) return;
    }
  }
  wait.expect(shared, event);
  owner.lock().leave();
  wait.wait();
  owner.lock().enter();
  if (wait.failed() && !failure) failure = std::make_exception_ptr(wait.error());
}

}  // namespace onward::detail
