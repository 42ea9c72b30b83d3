#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "diagnosis/snapshot.hpp"
#include "transport/network.hpp"

namespace onward::detail::diagnosis {

/// What a proven deadlock leads to. With `ignore`, none is looked for.
enum class deadlock_policy : std::uint8_t { abort, report, ignore };

/// The rank that a control plane speaks for. All of this is called on the control plane's thread.
class subject {
 public:
  /// The activity that a snapshot would show, if the whole application is blocked. This is asked
  /// all the time, so it must not disturb a rank that is at work.
  virtual std::optional<std::uint64_t> activity_if_blocked() = 0;
  virtual snapshot observe() = 0;

  /// What `rank`, on another host, had as control_plane::addresses(). May throw.
  virtual std::string addresses_of(int rank) = 0;
  /// On rank 0 only. It need not return.
  virtual void on_deadlock(const survey& still, const std::vector<int>& stuck) = 0;
  /// Keeps the application out of Onward for good. It would otherwise see its peers being ended,
  /// and bury the report under errors of its own.
  virtual void halt() = 0;
  virtual void on_stall(const snapshot& own) = 0;

 protected:
  ~subject() = default;
};

/// A thread that talks to the other ranks apart from the data path, and so needs neither its
/// credits nor any help from the launcher. It is silent until its rank has been still for a while;
/// then it tells rank 0, once. When those notices add up to a suspicion, rank 0 seeks the proof.
/// Every request has a connection of its own, so a large job ties up no descriptors.
class control_plane {
 public:
  /// Both outlive it. Only a job on several hosts listens on the network.
  control_plane(const job_map& map, subject& rank, std::chrono::milliseconds patience);
  ~control_plane();

  /// To publish for the other hosts; empty if there are none.
  [[nodiscard]] const std::string& addresses() const noexcept;
  void start(deadlock_policy policy);

 private:
  class state;
  std::unique_ptr<state> state_;
};

}  // namespace onward::detail::diagnosis
