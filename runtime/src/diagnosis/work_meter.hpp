#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "observe/call_stack.hpp"

namespace onward::detail {
class engine;
}

namespace onward::detail::diagnosis {

/// Tells whether the application computes. A loop that only tests or probes uses a core too, so
/// each thread that polls judges for itself, once a round, whether it did more than that.
class work_meter {
 public:
  /// Before a second application thread uses the engine.
  explicit work_meter(engine& owner);
  ~work_meter();
  work_meter(const work_meter&) = delete;
  work_meter& operator=(const work_meter&) = delete;

  // These are for one thread that is not the application's.

  /// Whether the application has computed, or used storage, since the last call `period` ago. It
  /// allows for the spinning that follows each of the `wakes` that Onward itself has caused.
  bool has_worked(std::chrono::milliseconds period, std::uint64_t wakes);
  /// Where a thread is that has lately done nothing but poll; none if there is no such thread.
  std::optional<std::vector<source_frame>> polling_place(bool with_frames);

 private:
  struct poller {
    std::uint64_t round = 0;  // The last in which it polled.
    bool worked = false;
    std::chrono::nanoseconds time_seen{};
    call_stack stack;
    std::vector<source_frame> interpreted;
  };

  void on_vain_poll();
  void answer_round();
  std::chrono::nanoseconds time_of_pollers(bool& worked);

  engine& engine_;
  std::atomic<std::uint64_t> round_ = 1;
  std::mutex mutex_;
  std::map<clockid_t, poller> pollers_;  // By their processor clocks. It needs the mutex.
  std::chrono::nanoseconds time_seen_{};
  std::chrono::nanoseconds children_seen_{};
  std::uint64_t storage_seen_ = 0;
};

}  // namespace onward::detail::diagnosis
