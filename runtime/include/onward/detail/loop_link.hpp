#pragma once

#include <memory>

#include <onward/detail/config.hpp>

namespace onward::detail {

/// Lets somebody else's event loop drive the engine, and sleep on it.
class ONWARD_API loop_link {
 public:
  loop_link();
  ~loop_link();
  loop_link(const loop_link&) = delete;
  loop_link& operator=(const loop_link&) = delete;

  /// Polls for a moment, and runs the continuations that are ready. Returns true if nothing
  /// happened, and descriptor() will turn readable once something does.
  bool poll_or_arm() noexcept;
  [[nodiscard]] int descriptor() const noexcept;

 private:
  struct state;
  std::unique_ptr<state> state_;
};

}  // namespace onward::detail
