#pragma once

#include <poll.h>

#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <thread>
#include <vector>

#include "support/unique_fd.hpp"

namespace onward::detail {

class engine;
class waiter;

/// Drives the engine while the application stays away, and watches that the launcher lives.
///
/// The application never tells it anything, as that would cost the fast path. Instead it looks at
/// the count of the application's polls now and then, and takes over if that stood still.
class progress_thread {
 public:
  struct options {
    bool makes_progress;
    int ranks_per_core;
    int lifeline;  // Or -1.
    std::function<void()> on_launcher_lost;
  };

  progress_thread(engine& owner, waiter& blocker, options chosen);
  ~progress_thread();
  progress_thread(const progress_thread&) = delete;
  progress_thread& operator=(const progress_thread&) = delete;

 private:
  void run() noexcept;
  void serve() noexcept;
  bool rest() noexcept;
  void hurry() noexcept;

  engine& engine_;
  waiter& waiter_;
  options options_;
  unique_fd bell_;
  std::vector<pollfd> watched_;  // The bell, the lifeline, and while in charge the sources.
  std::atomic<bool> stopping_ = false;
  std::atomic<int> hurried_looks_ = 0;  // How many more looks come at short intervals.
  std::thread thread_;
};

}  // namespace onward::detail
