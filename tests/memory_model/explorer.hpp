#pragma once

// An exhaustive search of the runs of a few small threads under C++'s release and acquire rules.
//
// Each location keeps every value that it has held. Each thread has a view: for each location, the
// oldest value that it may still read. Release and acquire pass views from thread to thread. That
// covers store buffers, and the reorderings that Arm allows and x86 hides. It leaves out loads that
// read from later stores, and stores that take effect out of the order in which they ran.

#include <atomic>
#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

namespace onward::memory_model {

/// Locations are numbers below this. All start as 0.
inline constexpr int location_count = 8;

/// One access, for a thread to co_await. The result is the value that it read.
struct access {
  enum class kind : std::uint8_t {
    load,
    await,
    store,
    exchange,
    fetch_or,
    lock,
    touch,
    fence,
    membarrier
  };

  kind what{};
  int location = 0;
  int value = 0;
  std::memory_order order = std::memory_order_relaxed;
};

constexpr access load(int location, std::memory_order order) {
  return {access::kind::load, location, 0, order};
}
/// A spin or a sleep: a load that waits until it can read at least `value`.
constexpr access await(int location, int value, std::memory_order order) {
  return {access::kind::await, location, value, order};
}
constexpr access store(int location, int value, std::memory_order order) {
  return {access::kind::store, location, value, order};
}
constexpr access exchange(int location, int value, std::memory_order order) {
  return {access::kind::exchange, location, value, order};
}
constexpr access fetch_or(int location, int bits, std::memory_order order) {
  return {access::kind::fetch_or, location, bits, order};
}
constexpr access lock(int mutex) {
  return {access::kind::lock, mutex, 1, std::memory_order_acquire};
}
constexpr access unlock(int mutex) { return store(mutex, 0, std::memory_order_release); }
/// A use of ordinary memory, which is a data race unless every earlier one happens before it.
constexpr access touch(int location) { return {access::kind::touch, location}; }
/// std::atomic_thread_fence(std::memory_order_seq_cst).
constexpr access fence() { return {access::kind::fence}; }
/// The system call: a fence here, one on every other thread wherever it is, and another here.
constexpr access membarrier() { return {access::kind::membarrier}; }

/// A coroutine that awaits accesses. It may depend on nothing but their results.
class thread {
 public:
  struct promise_type {
    access next;
    int result = 0;

    struct awaiter : std::suspend_always {
      const int* result;
      int await_resume() const noexcept { return *result; }
    };
    awaiter await_transform(access wanted) noexcept {
      next = wanted;
      return {{}, &result};
    }
    thread get_return_object() noexcept { return thread(handle::from_promise(*this)); }
    std::suspend_never initial_suspend() noexcept { return {}; }
    std::suspend_always final_suspend() noexcept { return {}; }
    void return_void() noexcept {}
    void unhandled_exception() { throw; }
  };
  using handle = std::coroutine_handle<promise_type>;

  thread(thread&& other) noexcept : body_(std::exchange(other.body_, {})) {}
  ~thread() {
    if (body_) body_.destroy();
  }

  [[nodiscard]] bool done() const noexcept { return body_.done(); }
  [[nodiscard]] const access& next() const noexcept { return body_.promise().next; }
  void resume(int result) {
    body_.promise().result = result;
    body_.resume();
  }

 private:
  explicit thread(handle body) noexcept : body_(body) {}

  handle body_;
};

enum class verdict : std::uint8_t {
  sound,
  data_race,
  stuck,  ///< In some run a thread waits for ever: a lost wake-up.
};

verdict explore(const std::vector<std::function<thread()>>& threads);

}  // namespace onward::memory_model
