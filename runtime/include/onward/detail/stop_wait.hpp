#pragma once

#include <optional>
#include <stop_token>
#include <utility>

#include <onward/task.hpp>

namespace onward::detail {

class stop_queue;

/// Completes when a stop is requested, from any thread.
class ONWARD_API stop_wait final : public operation {
 public:
  explicit stop_wait(std::stop_token token)
      : operation(current_engine(), operation_kind::outside, {}), token_(std::move(token)) {}
  stop_wait(stop_wait&& other) noexcept
      // NOLINTNEXTLINE(bugprone-use-after-move): only the base is moved.
      : operation(std::move(other)), token_(std::move(other.token_)) {}
  ~stop_wait() { settle(); }

  void start() noexcept override;
  [[nodiscard]] onward::error error() const override;

 private:
  friend class stop_queue;

  struct ringer {
    stop_queue* queue;
    ONWARD_API void operator()() const noexcept;
  };

  void withdraw() noexcept override;

  std::stop_token token_;
  std::optional<std::stop_callback<ringer>> callback_;
};

}  // namespace onward::detail
