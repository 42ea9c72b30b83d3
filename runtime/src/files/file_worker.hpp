#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

#include <onward/file.hpp>

#include "support/unique_fd.hpp"
#include "transport/event_source.hpp"

namespace onward::detail {

/// A thread that carries out one file's transfers in order. It never enters the engine, which
/// collects the finished ones as it polls.
class file_worker final : event_source {
 public:
  explicit file_worker(engine& owner);
  /// Finishes what it was given.
  ~file_worker();
  file_worker(const file_worker&) = delete;
  file_worker& operator=(const file_worker&) = delete;

  /// Needs the engine's lock.
  void submit(file_transfer& transfer) noexcept;
  void wait_until_idle();

 private:
  bool poll() noexcept override;
  [[nodiscard]] int descriptor() const noexcept override { return bell_.get(); }
  void serve();

  engine& engine_;
  std::size_t outstanding_ = 0;  // Under the engine's lock.

  std::mutex mutex_;
  std::condition_variable changed_;
  list<file_transfer> waiting_;  // The first is under way.
  list<file_transfer> finished_;
  bool stopping_ = false;
  // Both say whether finished_ holds any: one to an engine that spins, one to an engine asleep.
  std::atomic<bool> any_finished_ = false;
  unique_fd bell_;

  std::thread thread_;
};

}  // namespace onward::detail
