#pragma once

#include <chrono>
#include <thread>
#include <utility>

#include "engine/ownership.hpp"

namespace onward::detail::diagnosis {

/// Holds the engine, unless the application is too busy in it to let anybody in.
class engine_visit {
 public:
  static constexpr int hasty = 3;
  static constexpr int patient = 200;

  engine_visit(ownership& lock, int attempts) : lock_(lock) {
    // A thread that has halted the rank holds it already.
    if (engine_depth != 0) return;
    for (; attempts != 0; --attempts) {
      held_ = lock.try_visit();
      if (held_) break;
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  }
  engine_visit(const engine_visit&) = delete;
  engine_visit& operator=(const engine_visit&) = delete;
  ~engine_visit() {
    if (held_) lock_.end_visit();
  }

  explicit operator bool() const noexcept { return engine_depth != 0; }
  /// Never lets go.
  void keep() noexcept { held_ = false; }

 private:
  ownership& lock_;
  bool held_ = false;
};

}  // namespace onward::detail::diagnosis
