#pragma once

#include <poll.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <span>
#include <utility>
#include <vector>

#include <onward/operation.hpp>

#include "engine/access.hpp"
#include "engine/core_share.hpp"
#include "engine/ownership.hpp"
#include "support/unique_fd.hpp"

namespace onward::detail {

class call_stack;

enum class wait_kind : std::uint8_t {
  all,
  any,
  finish,  ///< For the other ranks to come to the end of the job.
};

/// One thread's wait.
struct blocked_wait : list_hook {
  blocked_wait(std::span<operation* const> awaited, wait_kind how, call_site where) noexcept
      : operations(awaited), site(where), kind(how) {}

  /// With wait_kind::all, this drops the finished operations from the front.
  bool over() noexcept {
    if (kind == wait_kind::any) return find_first_done();
    while (!operations.empty() && (operations[0] == nullptr || operations[0]->done())) {
      operations = operations.subspan(1);
    }
    return operations.empty();
  }
  /// The same, given the engine's completions(). A long list is searched only if they have changed.
  bool over(std::uint64_t completions) noexcept {
    if (kind != wait_kind::any) return over();
    return std::exchange(completions_seen, completions) != completions && find_first_done();
  }
  bool find_first_done() noexcept {
    const auto done = [](const operation* op) {
      return op != nullptr && (op->done() || access::is_interrupted(*op));
    };
    first_done = std::ranges::find_if(operations, done) - operations.begin();
    return first_done != operations.size();
  }

  std::span<operation* const> operations;  // Null entries mean nothing.
  std::size_t first_done = 0;              // With wait_kind::any, once it is over.
  std::uint64_t completions_seen = UINT64_MAX;
  call_site site;
  wait_kind kind;
  bool resumes_coroutines = true;
  /// Only a sleeping wait is really blocked: one that is awake may be running a user's coroutine.
  bool asleep = false;
  int thread = 0;                                 // The kernel's id; set by the first sleep.
  std::chrono::steady_clock::time_point since{};  // Set once the wait has spun for a moment.
  /// Its thread's stack, once it has slept for a while. It lasts as long as the reader has the
  /// lock.
  std::atomic<const call_stack*> stack = nullptr;
};

/// Blocks threads on an engine: a wait spins and yields for as long as that is cheap and likely
/// to pay, and then arms every source and sleeps.
class waiter final : public sleepers {
 public:
  /// `rationed`: the host's ranks could use up a quota of processor time by spinning.
  waiter(engine& owner, bool rationed);
  ~waiter();
  waiter(const waiter&) = delete;
  waiter& operator=(const waiter&) = delete;

  void wait(blocked_wait& what) noexcept;
  /// Paces a caller that polls in a loop of its own.
  void after_poll(bool moved) noexcept;
  /// If set, after_poll() calls it for each poll that found nothing. Set it before threads poll.
  std::function<void()> on_vain_poll;

  core_share& core() noexcept { return core_; }

  /// Whether an application thread sleeps in a wait. Any thread may ask.
  [[nodiscard]] bool has_sleepers() const noexcept {
    return sleeping_.load(std::memory_order_relaxed) != 0;
  }

  // Everything below needs the engine's lock.

  /// The waits under way. One thread may have several, nested; only its innermost can be asleep.
  [[nodiscard]] const list<blocked_wait>& blocked() const noexcept { return blocked_; }

  /// Arms every source and polls once more. Returns true, and appends what to sleep on to
  /// `descriptors`, if nothing happened. The sources stay armed until the next wait or rouse().
  bool prepare_to_sleep(std::vector<pollfd>& descriptors) noexcept;
  /// After prepare_to_sleep: has the next rouse() write to this eventfd.
  void add_bell(int bell) noexcept;
  /// Returns false if it has been rung.
  bool remove_bell(int bell) noexcept { return std::erase(bells_to_ring_, bell) != 0; }
  [[nodiscard]] bool has_bells() const noexcept { return !bells_to_ring_.empty(); }
  /// Until the next sleep, waits stay awake only briefly, as after a long one.
  void expect_long_wait() noexcept { slept_long_ = true; }
  /// Disarms the sources, and wakes every thread that sleeps on them.
  void rouse() noexcept override;

 private:
  class patience;

  bool yield() noexcept;
  bool sleep(blocked_wait& what) noexcept;
  void step_aside(bool changed) noexcept;

  engine& engine_;
  list<blocked_wait> blocked_;
  bool armed_ = false;
  const bool crowded_;
  core_share core_;
  bool slept_long_ = false;  // The last time.
  std::atomic<unsigned> vain_polls_ = 0;
  std::atomic<int> sleeping_ = 0;
  std::vector<int> bells_to_ring_;  // One eventfd for each sleeper that has not been roused.
  std::vector<unique_fd> spare_bells_;
  std::vector<pollfd> watched_;  // Kept for its memory.
};

}  // namespace onward::detail
