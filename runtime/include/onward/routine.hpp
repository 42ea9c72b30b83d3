#pragma once

#include <cfenv>
#include <concepts>
#include <coroutine>
#include <cstddef>
#include <exception>
#include <memory>
#include <optional>
#include <utility>

#include <onward/detail/pool.hpp>
#include <onward/operation.hpp>

namespace onward {

class communicator;

namespace detail {

ONWARD_API engine& engine_of(const communicator& comm) noexcept;

/// `co_await this_routine{}` gives a routine's body its own routine, without suspending.
struct this_routine {};

}  // namespace detail

/// An operation of several steps, such as a collective, that the runtime carries out by itself:
/// it advances in the background, and cancel() has no effect on it, as its peers rely on it.
///
/// Its body is a coroutine whose first parameter is a communicator. The body runs inside the
/// engine, so it must never block. A step that fails does not throw: the routine keeps the first
/// failure and goes on, because stopping half way would leave its peers waiting. Whichever thread
/// runs it, it computes in the floating-point mode of the one that started it.
class ONWARD_API [[nodiscard]] routine final : public operation {
 public:
  class promise_type;

  /// For the runtime: plain code that begins a routine in place of a coroutine, as short work is
  /// often done without a wait. It lasts as long as the body would.
  class opening : public detail::pooled {
   public:
    virtual ~opening() = default;
    /// Returns the rest of the work, if any: a coroutine, which becomes the body of `self`.
    virtual std::optional<routine> begin(routine& self) = 0;
  };

  // NOLINTBEGIN(bugprone-use-after-move): only the base is moved.
  routine(routine&& other) noexcept
      : operation(std::move(other)),
        opening_(std::move(other.opening_)),
        body_(std::exchange(other.body_, {})),
        on_application_thread_(other.on_application_thread_) {}
  // NOLINTEND(bugprone-use-after-move)
  ~routine() {
    settle();
    if (body_) body_.destroy();
  }

  void start() noexcept override;
  [[nodiscard]] onward::error error() const override;

  // A caller that waits at once can spare a moment for its peers, and so save a suspension.
  void wait() noexcept {
    if (!started()) start_awaited();
    operation::wait();
  }
  bool await_ready() noexcept {
    if (!started()) start_awaited();
    return done();
  }

  /// For the body: its later steps call the user's code, which the progress thread must not run.
  void keep_on_application_thread() noexcept { on_application_thread_ = true; }
  /// For the body: records a failure, unless an earlier one is there, here and in every routine
  /// that is suspended on this one.
  void fail(const onward::error& failure) noexcept;

 private:
  friend class detail::engine;
  friend struct detail::access;

  routine(detail::engine& engine, std::coroutine_handle<> body) noexcept
      : operation(engine, detail::operation_kind::routine, {}), body_(body) {}
  routine(detail::engine& engine, call_site site, std::unique_ptr<opening> first) noexcept
      : operation(engine, detail::operation_kind::routine, site), opening_(std::move(first)) {}

  void withdraw() noexcept override {}
  void start_awaited() noexcept;
  bool open() noexcept;
  bool resume_body() noexcept;
  void finish() noexcept;
  void fail_with_current_exception() noexcept;
  bool suspend_on(operation& step) noexcept;
  static void continue_body(void* self) noexcept;

  std::unique_ptr<opening> opening_;
  std::coroutine_handle<> body_;
  operation* awaited_ = nullptr;  // The step it is suspended on, for reports.
  routine* parent_ = nullptr;     // The routine that is suspended on this one.
  femode_t float_mode_{};
  std::exception_ptr first_failure_;
  bool on_application_thread_ = false;
  bool starts_awaited_ = false;  // Until its first suspension.
};

class routine::promise_type : public detail::pooled {
 public:
  template <class... Rest>
  explicit promise_type(const communicator& comm, const Rest&... /*rest*/) noexcept
      : engine_(&detail::engine_of(comm)) {}

  routine get_return_object() noexcept {
    return {*engine_, std::coroutine_handle<promise_type>::from_promise(*this)};
  }
  std::suspend_always initial_suspend() noexcept { return {}; }
  std::suspend_always final_suspend() noexcept { return {}; }
  void return_void() noexcept {}
  void unhandled_exception() noexcept { owner_->fail_with_current_exception(); }

  struct step_awaiter {
    routine& owner;
    operation& step;

    bool await_ready() noexcept { return step.await_ready(); }
    bool await_suspend(std::coroutine_handle<> /*body*/) noexcept { return owner.suspend_on(step); }
    void await_resume() {
      if (step.failed()) [[unlikely]] {
        owner.fail(step.error());
      }
    }
  };
  step_awaiter await_transform(operation& step) noexcept { return {*owner_, step}; }
  step_awaiter await_transform(operation&& step) noexcept { return {*owner_, step}; }
  step_awaiter await_transform(routine& step) noexcept {
    step.parent_ = owner_;
    return {*owner_, step};
  }
  step_awaiter await_transform(routine&& step) noexcept { return await_transform(step); }

  struct owner_awaiter : std::suspend_never {
    routine* owner;
    [[nodiscard]] routine& await_resume() const noexcept { return *owner; }
  };
  owner_awaiter await_transform(detail::this_routine /*tag*/) noexcept { return {{}, owner_}; }

 private:
  friend class routine;

  detail::engine* engine_;
  routine* owner_ = nullptr;  // Set by start(), after which the routine no longer moves.
};

}  // namespace onward
