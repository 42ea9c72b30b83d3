#pragma once

#include <ucontext.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>

#include <onward/error.hpp>

#include "engine/engine.hpp"
#include "support/mapping.hpp"

namespace onward::simulator {

/// Lets a simulated rank block: the call runs on a stack of its own, and gives way to the other
/// ranks each time that it has polled. The operation is done when the call has returned.
class blocking_call final : public detail::condition {
 public:
  blocking_call(detail::engine& owner, std::function<void()> call);
  ~blocking_call() { settle(); }

  /// Runs the call up to its next poll, outside the engine. Returns whether it may have got on.
  bool take_turn();
  bool test() noexcept override { return returned_; }

  std::optional<onward::error> thrown;

 private:
  static void run() noexcept;
  static void give_way(void* self) noexcept;

  std::function<void()> call_;
  detail::mapping stack_;
  ucontext_t own_{};
  ucontext_t caller_{};
  const void* caller_stack_ = nullptr;
  std::size_t caller_stack_size_ = 0;
  bool running_ = false;
  bool returned_ = false;
  std::uint64_t completions_seen_ = 0;
  int idle_turns_ = 0;
};

}  // namespace onward::simulator
