#pragma once

// Operations made of others. Each takes over the operations that are passed as rvalues, and refers
// to those passed as lvalues, which may have been started already and can be inspected afterwards.

#include <algorithm>
#include <chrono>
#include <optional>
#include <ranges>
#include <stop_token>
#include <tuple>
#include <utility>
#include <vector>

#include <onward/detail/group.hpp>
#include <onward/detail/stop_wait.hpp>
#include <onward/result.hpp>
#include <onward/timer.hpp>

namespace onward {

namespace detail {

template <class... Operations>
class [[nodiscard]] all_of final : public tuple_group<Operations...> {
 public:
  explicit all_of(Operations&&... operations)
      : tuple_group<Operations...>(group::ends_on::failure,
                                   std::forward<Operations>(operations)...) {}
  all_of(all_of&&) noexcept = default;
  ~all_of() { this->leave_parts(); }

  std::tuple<value_of<Operations>...> await_resume() {
    this->rethrow_failure();
    return std::apply(
        [](auto&... op) { return std::tuple<value_of<Operations>...>{take_value(op)...}; },
        this->operations_);
  }
};

template <class Range>
class [[nodiscard]] all_in final : public group {
 public:
  explicit all_in(Range&& range) : group(ends_on::failure), range_(std::forward<Range>(range)) {}
  all_in(all_in&&) noexcept = default;
  ~all_in() { leave_parts(); }

  void start() noexcept override {
    for (operation& op : range_) slots_.push_back({&op, this});
    start_parts(slots_);
  }

  auto await_resume() {
    using each = std::ranges::range_reference_t<Range>;
    if (failed()) {
      for (auto& op : range_) {
        if (&op == decider_) static_cast<void>(op.await_resume());
      }
      throw error();
    }
    if constexpr (!std::is_void_v<result_of<each>>) {
      std::vector<result_of<each>> values;
      values.reserve(slots_.size());
      for (auto& op : range_) values.push_back(op.await_resume());
      return values;
    }
  }

 private:
  Range range_;
  std::vector<part> slots_;
};

template <class... Operations>
class [[nodiscard]] first_of final : public tuple_group<Operations...> {
 public:
  explicit first_of(Operations&&... operations)
      : tuple_group<Operations...>(group::ends_on::completion,
                                   std::forward<Operations>(operations)...) {}
  first_of(first_of&&) noexcept = default;
  ~first_of() { this->leave_parts(); }

  std::tuple<std::optional<value_of<Operations>>...> await_resume() {
    this->rethrow_failure();
    return std::apply(
        [](auto&... op) {
          return std::tuple<std::optional<value_of<Operations>>...>{
              op.failed() ? std::nullopt : std::optional(take_value(op))...};
        },
        this->operations_);
  }

 private:
  [[nodiscard]] errc verdict() const noexcept override {
    const bool any = std::ranges::any_of(this->parts_, [](auto& p) { return !p.op->failed(); });
    return any ? errc{} : group::verdict();
  }
};

/// An operation, and a trigger that cancels it; it then fails with `Reason`.
template <class Operation, class Trigger, errc Reason>
class [[nodiscard]] limited final : public tuple_group<Trigger, Operation> {
 public:
  limited(Operation&& op, Trigger&& trigger)
      : tuple_group<Trigger, Operation>(group::ends_on::completion, std::move(trigger),
                                        std::forward<Operation>(op)) {}
  limited(limited&&) noexcept = default;
  ~limited() { this->leave_parts(); }

  [[nodiscard]] onward::error error() const override {
    onward::error cause = subject().error();
    if (!triggered()) return cause;
    return {Reason, cause.operation(), cause.peer(), make_error_code(Reason).message()};
  }
  result_of<Operation> await_resume() {
    if (triggered()) throw error();
    return std::get<1>(this->operations_).await_resume();
  }

 private:
  [[nodiscard]] const operation& subject() const noexcept { return std::get<1>(this->operations_); }
  [[nodiscard]] bool triggered() const noexcept {
    return this->decider_ == &std::get<0>(this->operations_) && !this->decider_->failed() &&
           subject().error_code() == errc::cancelled;
  }
  [[nodiscard]] errc verdict() const noexcept override {
    return triggered() ? Reason : static_cast<errc>(subject().error_code().value());
  }
};

template <class Operation>
class [[nodiscard]] caught final : public tuple_group<Operation> {
 public:
  explicit caught(Operation&& op)
      : tuple_group<Operation>(group::ends_on::completion, std::forward<Operation>(op)) {}
  caught(caught&&) noexcept = default;
  ~caught() { this->leave_parts(); }

  result<value_of<Operation>> await_resume() {
    auto& op = std::get<0>(this->operations_);
    if (op.failed()) return op.error();
    return take_value(op);
  }

 private:
  [[nodiscard]] errc verdict() const noexcept override { return {}; }
};

}  // namespace detail

/// Gives a tuple of the results. The first failure cancels the others, and is thrown.
template <awaitable... Operations>
detail::all_of<Operations...> when_all(Operations&&... operations) {
  return detail::all_of<Operations...>(std::forward<Operations>(operations)...);
}

/// The same for a range of operations. Gives a vector, unless they have no results.
template <std::ranges::forward_range Range>
requires awaitable<std::ranges::range_reference_t<Range>> detail::all_in<Range> when_all(
    Range&& operations) {
  return detail::all_in<Range>(std::forward<Range>(operations));
}

/// The first to complete cancels the others. One of those may succeed all the same, and its message
/// must not be lost, so the result is a tuple with an optional for each. If none succeeds, it
/// throws.
template <awaitable First, awaitable... Others>
detail::first_of<First, Others...> when_any(First&& first, Others&&... others) {
  return detail::first_of<First, Others...>(std::forward<First>(first),
                                            std::forward<Others>(others)...);
}

/// Cancels the operation at the deadline. If that is in time, it fails with errc::timed_out.
template <awaitable Operation>
detail::limited<Operation, timer, errc::timed_out> with_deadline(Operation&& op,
                                                                 timer::clock::time_point due) {
  return {std::forward<Operation>(op), sleep_until(due)};
}

template <awaitable Operation, class Rep, class Period>
detail::limited<Operation, timer, errc::timed_out> with_timeout(
    Operation&& op, std::chrono::duration<Rep, Period> length) {
  return {std::forward<Operation>(op), sleep_for(length)};
}

/// Cancels the operation when a stop is requested, which any thread may do.
template <awaitable Operation>
detail::limited<Operation, detail::stop_wait, errc::cancelled> with_stop(Operation&& op,
                                                                         std::stop_token token) {
  return {std::forward<Operation>(op), detail::stop_wait(std::move(token))};
}

/// Gives a result<T> in place of throwing.
template <awaitable Operation>
detail::caught<Operation> as_result(Operation&& op) {
  return detail::caught<Operation>(std::forward<Operation>(op));
}

}  // namespace onward
