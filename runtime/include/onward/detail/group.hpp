#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <tuple>
#include <type_traits>

#include <onward/result.hpp>
#include <onward/task.hpp>

namespace onward::detail {

/// Runs several operations at once. Whatever ends it early cancels the rest, and it is done only
/// when they all are, so none outlives the await.
class ONWARD_API group : public operation {
 public:
  enum class ends_on : std::uint8_t { failure, completion };

  [[nodiscard]] onward::error error() const override;

 protected:
  struct part {
    operation* op;
    group* owner;
  };

  explicit group(ends_on rule)
      : operation(current_engine(), operation_kind::composite, {}), rule_(rule) {}
  group(group&&) noexcept = default;
  ~group() = default;

  void start_parts(std::span<part> parts) noexcept;
  /// The derived destructor calls this, while the parts still exist.
  void leave_parts() noexcept;
  /// The failure of the whole, once every part is done. By default it is that of the decider.
  [[nodiscard]] virtual errc verdict() const noexcept;

  std::span<part> parts_;
  operation* decider_ = nullptr;  // The part that ended it early, if one did.

 private:
  void withdraw() noexcept final;
  void count_down() noexcept;
  static void on_part_done(void* finished) noexcept;

  std::size_t left_ = 0;
  std::size_t begun_ = 0;  // The later parts are still start_parts' alone to touch.
  ends_on rule_;
  bool ending_ = false;
};

/// A group of fixed parts. It owns those that were passed as rvalues, and refers to the others.
template <class... Operations>
class tuple_group : public group {
 public:
  void start() noexcept final {
    std::apply([this](auto&... op) { slots_ = {part{&op, this}...}; }, operations_);
    start_parts(slots_);
  }

 protected:
  explicit tuple_group(ends_on rule, Operations&&... operations)
      : group(rule), operations_(std::forward<Operations>(operations)...) {}
  tuple_group(tuple_group&&) noexcept = default;
  ~tuple_group() = default;

  /// Rethrows as awaiting the decider would, which keeps the type of a task's exception.
  void rethrow_failure() {
    if (!failed()) return;
    const auto rethrow = [this](auto& op) {
      if (&op == decider_ && op.failed()) static_cast<void>(op.await_resume());
    };
    std::apply([&](auto&... op) { (rethrow(op), ...); }, operations_);
    throw error();
  }

  std::tuple<Operations...> operations_;

 private:
  std::array<part, sizeof...(Operations)> slots_{};
};

template <class Operation>
using value_of =
    std::conditional_t<std::is_void_v<result_of<Operation>>, nothing, result_of<Operation>>;

template <class Operation>
value_of<Operation> take_value(Operation& op) {
  if constexpr (std::is_void_v<result_of<Operation>>) {
    op.await_resume();
    return {};
  } else {
    return op.await_resume();
  }
}

}  // namespace onward::detail
