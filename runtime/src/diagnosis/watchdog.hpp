#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "diagnosis/control_plane.hpp"

namespace onward::detail {
class launcher;
class waiter;
struct blocked_wait;
}  // namespace onward::detail

namespace onward::detail::diagnosis {

/// The exit status of a job that is ended for a deadlock: EDEADLK's number.
inline constexpr int deadlock_status = 35;

/// Ties the control plane to a real process: its threads, its settings and its launcher.
class watchdog final : private subject {
 public:
  /// On several hosts this publishes addresses, so a fence must follow before start(). A rank that
  /// cannot listen says so, and runs without diagnosis.
  watchdog(const job_map& map, launcher& link);
  watchdog(const watchdog&) = delete;
  watchdog& operator=(const watchdog&) = delete;
  ~watchdog() = default;

  /// Both outlive the watchdog.
  void start(engine& owner, waiter& blocker, bool concurrent_threads);

 private:
  using clock = std::chrono::steady_clock;

  std::optional<std::uint64_t> activity_if_blocked() override;
  snapshot observe() override;
  std::string addresses_of(int rank) override;
  void on_deadlock(const survey& still, const std::vector<int>& stuck) override;
  void halt() override;
  void on_stall(const snapshot& own) override;

  // These two need the engine's lock.
  [[nodiscard]] std::vector<const blocked_wait*> sleeping_waits() const;
  [[nodiscard]] bool has_free_thread(std::size_t sleeping) const;
  clock::duration time_away();

  const job_map& map_;
  launcher& launcher_;
  const deadlock_policy policy_;
  engine* engine_ = nullptr;
  waiter* waiter_ = nullptr;
  bool concurrent_threads_ = false;
  std::uint64_t visits_seen_ = 0;
  clock::time_point visits_changed_;
  int notes_left_ = 3;
  bool halted_ = false;
  std::optional<control_plane> plane_;  // Last, so that its thread ends first.
};

}  // namespace onward::detail::diagnosis
