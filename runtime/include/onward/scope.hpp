#pragma once

#include <exception>
#include <type_traits>
#include <utility>

#include <onward/task.hpp>

namespace onward {

/// Owns tasks that run beside the one that spawned them. The first to fail cancels the others.
/// Its destructor destroys those that are left, so declare it after all that they refer to.
class ONWARD_API scope {
 public:
  class join_operation;

  scope();
  ~scope();
  scope(const scope&) = delete;
  scope& operator=(const scope&) = delete;

  /// Starts the task at once, and drops its frame when it ends.
  void spawn(task<> work);
  /// The same for any other operation, whose result is dropped.
  template <awaitable Operation>
  requires(!std::is_reference_v<Operation>) void spawn(Operation&& work) {
    spawn(adopt(std::forward<Operation>(work)));
  }

  /// Cancels every task, and those spawned before the next join ends. That is not a failure.
  void cancel() noexcept;

  /// Done when no task is left. Throws the first failure. Cancelling it cancels the tasks.
  join_operation join() noexcept;

 private:
  struct child;

  template <class Operation>
  static task<> adopt(Operation work) {
    static_cast<void>(co_await work);
  }
  static void on_child_done(void* finished) noexcept;
  void finish_joins() noexcept;

  detail::engine* engine_;
  detail::list<child> children_;
  detail::list<join_operation> joins_;
  std::exception_ptr failure_;
  int starting_ = 0;  // Tasks inside spawn(), which are not among the children yet.
  bool cancelled_ = false;
};

class ONWARD_API [[nodiscard]] scope::join_operation final : public operation {
 public:
  join_operation(join_operation&&) noexcept = default;
  ~join_operation();

  void start() noexcept override;
  [[nodiscard]] onward::error error() const override;
  void await_resume() const;

 private:
  friend class scope;

  explicit join_operation(scope& joined) noexcept
      : operation(*joined.engine_, detail::operation_kind::composite, {}), scope_(&joined) {}
  void withdraw() noexcept override;

  scope* scope_;
  std::exception_ptr exception_;
  bool withdrawn_ = false;
};

}  // namespace onward
