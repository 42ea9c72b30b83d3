#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <vector>

#include "diagnosis/deadlock_search.hpp"
#include "diagnosis/signals.hpp"
#include "diagnosis/suspicion.hpp"
#include "diagnosis/work_meter.hpp"

namespace onward::detail {
class communicator_table;
class launcher;
class waiter;
struct blocked_wait;
}  // namespace onward::detail

namespace onward::detail::diagnosis {

/// The exit status of a job that is ended for a deadlock: EDEADLK's number.
inline constexpr int deadlock_status = 35;

/// Ties diagnosis to a real process: its threads, its signals, its settings and its launcher.
class watchdog final : private subject {
 public:
  /// Before the control plane starts. All four outlive the watchdog.
  watchdog(control::control_plane& plane, communicator_table& table, waiter& blocker,
           launcher& link, bool concurrent_threads);
  watchdog(const watchdog&) = delete;
  watchdog& operator=(const watchdog&) = delete;
  ~watchdog() = default;

 private:
  using clock = std::chrono::steady_clock;

  std::optional<std::uint64_t> activity_if_blocked() override;
  snapshot observe(control::detail_level wanted) override;
  void on_deadlock(const survey& still, const std::vector<int>& stuck) override;
  void halt() override;
  void on_stall(const snapshot& own) override;

  // These two need the engine's lock.
  [[nodiscard]] std::vector<const blocked_wait*> sleeping_waits() const;
  [[nodiscard]] int free_threads(std::size_t sleeping) const;
  clock::duration time_away();

  communicator_table& table_;
  engine& engine_;
  waiter& waiter_;
  launcher& launcher_;
  const deadlock_policy policy_;
  const bool concurrent_threads_;
  const pid_t first_thread_;  // The one that joined the job.
  bool silenced_;             // A suspicion is not wanted, or would only repeat a proof.
  std::uint64_t visits_seen_ = 0;
  clock::time_point visits_changed_ = clock::now();
  int notes_left_ = 3;
  bool halted_ = false;
  work_meter meter_;
  signal_reporter signals_;
  suspicion suspicion_;
  deadlock_search search_;  // Last, so that the control plane's thread ends first.
};

}  // namespace onward::detail::diagnosis
