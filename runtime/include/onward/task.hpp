#pragma once

#include <atomic>
#include <concepts>
#include <coroutine>
#include <cstddef>
#include <exception>
#include <optional>
#include <type_traits>
#include <utility>

#include <onward/operation.hpp>
#include <onward/routine.hpp>

namespace onward {

/// Anything that can be awaited, waited for, cancelled and combined.
template <class T>
concept awaitable = std::derived_from<std::remove_reference_t<T>, operation>;

/// What awaiting it gives.
template <awaitable T>
using result_of = decltype(std::declval<T&>().await_resume());

template <class T = void>
class task;

namespace detail {

/// The engine of this process's job. Throws onward::error if there is none.
ONWARD_API engine& current_engine();

class ONWARD_API task_base : public operation {
 public:
  void start() noexcept final;
  [[nodiscard]] onward::error error() const final;

 protected:
  class promise_base;

  task_base(std::coroutine_handle<> body, promise_base& promise)
      : operation(current_engine(), operation_kind::composite, {}),
        body_(body),
        promise_(&promise) {}
  // NOLINTBEGIN(bugprone-use-after-move): only the base is moved.
  task_base(task_base&& other) noexcept
      : operation(std::move(other)),
        body_(std::exchange(other.body_, {})),
        promise_(other.promise_) {}
  // NOLINTEND(bugprone-use-after-move)
  ~task_base();

  void rethrow_failure() const;

  std::coroutine_handle<> body_;
  promise_base* promise_;

 private:
  void withdraw() noexcept final;
  bool suspend_on(operation& step) noexcept;
  void finish() noexcept;
  static void continue_body(void* self) noexcept;

  operation* awaited_ = nullptr;
  std::atomic<bool> cancelled_ = false;
};

class task_base::promise_base : public pooled {
 public:
  std::suspend_always initial_suspend() noexcept { return {}; }
  auto final_suspend() noexcept {
    struct finisher : std::suspend_always {
      task_base* owner;
      void await_suspend(std::coroutine_handle<> /*body*/) const noexcept { owner->finish(); }
    };
    return finisher{{}, owner_};
  }
  void unhandled_exception() noexcept { exception_ = std::current_exception(); }

  // A child runs inside start(), and a parent is resumed from the engine's queue, so no loop of
  // awaits deepens the stack, whether or not the compiler makes tail calls.
  template <class Step>
  struct awaiter {
    task_base& owner;
    Step& step;

    bool await_ready() noexcept {
      if (owner.cancelled_.load(std::memory_order_relaxed)) [[unlikely]] {
        step.cancel();
      }
      return step.await_ready();
    }
    bool await_suspend(std::coroutine_handle<> /*body*/) noexcept { return owner.suspend_on(step); }
    decltype(auto) await_resume() { return step.await_resume(); }
  };
  template <awaitable Step>
  awaiter<std::remove_reference_t<Step>> await_transform(Step&& step) noexcept {
    return {*owner_, step};
  }

 private:
  friend class task_base;

  task_base* owner_ = nullptr;  // Set by start(), after which the task no longer moves.
  std::exception_ptr exception_;
};

template <class T>
struct task_result {
  void return_value(T given) { value.emplace(std::move(given)); }
  T take() { return std::move(*value); }

  std::optional<T> value;
};
template <>
struct task_result<void> {
  void return_void() noexcept {}
  void take() noexcept {}
};

}  // namespace detail

/// A coroutine of the application's, and an operation like any other. It starts when awaited, and
/// runs only on a thread that waits or polls. Cancelling it cancels what it awaits, now and later.
/// Destroying it while it is suspended destroys its locals, which cancels their operations.
template <class T>
class [[nodiscard]] task final : public detail::task_base {
 public:
  struct promise_type : promise_base, detail::task_result<T> {
    task get_return_object() {
      return {std::coroutine_handle<promise_type>::from_promise(*this), *this};
    }
  };

  task(task&&) noexcept = default;

  /// The result is moved out, so take it once.
  T await_resume() {
    if (failed()) rethrow_failure();
    return static_cast<promise_type*>(promise_)->take();
  }

 private:
  task(std::coroutine_handle<> body, promise_base& promise) : task_base(body, promise) {}
};

/// Outside a coroutine: drives progress until the operation is done, and returns its result.
template <awaitable Operation>
decltype(auto) run(Operation&& op) {
  op.wait();
  return op.await_resume();
}

}  // namespace onward
