#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "control/control_plane.hpp"
#include "control/control_socket.hpp"
#include "diagnosis/snapshot.hpp"

namespace onward::detail::diagnosis {

/// What a proven deadlock leads to. With `ignore`, none is looked for.
enum class deadlock_policy : std::uint8_t { abort, report, ignore };

/// The rank that a search speaks for. All of this is called on the control plane's thread.
class subject {
 public:
  /// The activity that a snapshot would show, if the whole application is blocked. This is asked
  /// all the time, so it must not disturb a rank that is at work.
  virtual std::optional<std::uint64_t> activity_if_blocked() = 0;
  virtual snapshot observe(control::detail_level wanted) = 0;

  /// On the coordinator only. It need not return.
  virtual void on_deadlock(const survey& still, const std::vector<int>& stuck) = 0;
  /// Keeps the application out of Onward for good. It would otherwise see its peers being ended,
  /// and bury the report under errors of its own.
  virtual void halt() = 0;
  virtual void on_stall(const snapshot& own) = 0;

 protected:
  ~subject() = default;
};

/// A rank that has been still for a while tells the coordinator, the first rank alive, once. When
/// those notices look like a deadlock, the coordinator seeks the proof. This class plays both
/// parts, and answers `onward status`.
class deadlock_search {
 public:
  /// Before the control plane starts. `plane` and `rank` outlive it.
  deadlock_search(control::control_plane& plane, subject& rank, deadlock_policy policy,
                  std::chrono::milliseconds patience);
  ~deadlock_search();

 private:
  class state;

  control::control_plane& plane_;
  std::unique_ptr<state> state_;
};

}  // namespace onward::detail::diagnosis
