// The lock of a part whose adapter owns it. It is one word: the top bit for an exclusive holder,
// and below that a count of the shared holders and of those who wait to join them.

#include <algorithm>
#include <chrono>
#include <optional>

#include "engine/waiter.hpp"
#include "observe/counters.hpp"
#include "one_sided/rdma.hpp"
#include "one_sided/window_state.hpp"
#include "process/socket.hpp"
#include "transport/event_source.hpp"

namespace onward::detail {
namespace {

constexpr std::uint64_t exclusive_bit = std::uint64_t{1} << 63;

/// Nobody tells a waiter that the lock is free. It asks again, ever less often.
constexpr int waited_per_pause = 8;
constexpr net::clock::duration longest_pause = std::chrono::milliseconds(10);

/// Wakes a sleeping rank for the next attempt.
class attempt_alarm final : public event_source {
 public:
  explicit attempt_alarm(engine& /*owner*/) { busy_ = false; }

  void ring_by(net::clock::time_point when) noexcept {
    if (when < due_) alarm_.set(due_ = when);
  }
  bool poll() noexcept override {
    if (due_ != never && net::clock::now() >= due_) alarm_.set(due_ = never);
    return false;
  }
  [[nodiscard]] int descriptor() const noexcept override { return alarm_.descriptor(); }

 private:
  static constexpr auto never = net::clock::time_point::max();

  net::alarm alarm_;
  net::clock::time_point due_ = never;
};

/// The attempts are steps of one wait, so that a report sees a rank that is blocked on a lock.
class adapter_lock_wait final : public part_wait {
 public:
  adapter_lock_wait(window_state& window, int rank, lock_mode mode)
      : part_wait(window.owner(), state_of(window.comm).context, window.comm.members()[rank]),
        window_(window),
        alarm_(window.owner().source_of_type<attempt_alarm>()),
        exclusive_(mode == lock_mode::exclusive),
        attempt_(access_to(
            window, rank, window.parts[rank].rdma.lock,
            exclusive_ ? remote_access::verb::compare_swap : remote_access::verb::fetch_add)) {
    attempt_.operand = exclusive_ ? exclusive_bit : 1;
    window.rdma.memory->start(attempt_);
  }
  ~adapter_lock_wait() { settle(); }

  [[nodiscard]] const remote_access& last_attempt() const noexcept { return attempt_; }
  [[nodiscard]] bool held() const noexcept {
    return attempt_.outcome == remote_access::state::done &&
           (exclusive_ ? attempt_.before == 0 : attempt_.before < exclusive_bit);
  }

  bool test() noexcept override {
    while (has_ended(window_, attempt_)) {
      if (held() || attempt_.outcome != remote_access::state::done || hopeless()) return true;
      const auto now = net::clock::now();
      if (!found_taken_) found_taken_ = now;
      if (!again_at_) {
        again_at_ = now + std::min((now - *found_taken_) / waited_per_pause, longest_pause);
      }
      if (now < *again_at_) {
        alarm_.ring_by(*again_at_);
        // Each attempt looks like traffic, and a rank that never sleeps is never found deadlocked.
        waiter* blocker = window_.owner().blocker();
        if (blocker != nullptr && now - *found_taken_ > longest_pause) blocker->expect_long_wait();
        return false;
      }
      again_at_.reset();
      if (!exclusive_) attempt_.operand = 0;  // It is counted already.
      window_.rdma.memory->start(attempt_);
    }
    return false;
  }
  bool would_pass() noexcept override { return !found_taken_ || held() || hopeless(); }

 private:
  /// The holder may be a rank that has failed.
  [[nodiscard]] bool hopeless() const noexcept {
    return window_.stopping || state_of(window_.comm).is_broken();
  }

  window_state& window_;
  attempt_alarm& alarm_;
  bool exclusive_;
  remote_access attempt_;
  std::optional<net::clock::time_point> found_taken_;
  std::optional<net::clock::time_point> again_at_;
};

}  // namespace

routine lock_by_rdma(const communicator& comm, window_state& window, int rank, lock_mode mode,
                     bool& refused) {
  refused = !has_rdma_to(window, rank);
  if (refused) co_return;
  adapter_lock_wait granted(window, rank, mode);
  co_await granted;
  refused = was_refused(window, rank, granted.last_attempt());
  if (refused) co_return;
  tally(counter::rdma_accesses);
  if (granted.held()) co_return;
  state_of(comm).require_intact("lock");
  throw error(errc::cancelled, "lock", rank, "the window was closed meanwhile");
}

routine unlock_by_rdma(const communicator& comm, window_state& window, int rank, lock_mode mode,
                       bool& refused) {
  refused = !has_rdma_to(window, rank);
  if (refused) co_return;
  state_of(comm).require_intact("unlock");
  remote_access release =
      access_to(window, rank, window.parts[rank].rdma.lock, remote_access::verb::fetch_add);
  release.operand = 0 - (mode == lock_mode::exclusive ? exclusive_bit : 1);
  routine released = perform_by_rdma(comm, window, rank, {&release, 1}, refused);
  co_await released;
}

}  // namespace onward::detail
