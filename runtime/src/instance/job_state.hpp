#pragma once

#include <sys/types.h>

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <onward/job.hpp>

#include "check/checker.hpp"
#include "communicator/table.hpp"
#include "control/liveness.hpp"
#include "diagnosis/watchdog.hpp"
#include "engine/progress_thread.hpp"
#include "engine/waiter.hpp"
#include "instance/other_jobs.hpp"
#include "instance/port.hpp"
#include "instance/transport_set.hpp"
#include "process/launcher.hpp"
#include "profile/profiler.hpp"

namespace onward {

/// Everything that a rank is made of, in the order in which it comes to be.
class job::state {
 public:
  explicit state(job_options options);

  [[nodiscard]] bool outlives_ranks() const noexcept { return outlives_ranks_; }
  void finish(call_site site);
  [[noreturn]] void abort(int status, std::string_view reason) noexcept;
  communicator connect(const communicator& comm, int root, const std::string& port,
                       std::optional<std::chrono::milliseconds> patience, call_site site);

  detail::engine& engine() noexcept { return *engine_; }
  detail::communicator_table& communicators() noexcept { return *communicators_; }
  detail::other_jobs& others() noexcept { return *others_; }
  detail::launcher& launcher() noexcept { return *launcher_; }
  [[nodiscard]] const communicator& parent() const noexcept { return parent_; }
  [[nodiscard]] bool finished() const noexcept { return finished_; }
  /// False in a child made by fork, which must leave the parent's job alone.
  [[nodiscard]] bool owned_by_this_process() const noexcept;

  /// The open ones, by name. It needs the engine's lock.
  std::map<std::string, std::shared_ptr<detail::port>> ports;

 private:
  void start_engine(job_options options);
  void wait_for_the_others(call_site site);
  void close_transports(call_site site);

  pid_t process_;
  bool finished_ = false;
  bool outlives_ranks_ = false;
  std::unique_ptr<detail::launcher> launcher_;
  std::optional<detail::directory> peers_;
  std::optional<detail::transport_set> transports_;
  std::optional<detail::control::control_plane> control_;
  std::optional<detail::message_engine> engine_;
  std::optional<detail::communicator_table> communicators_;
  std::optional<detail::other_jobs> others_;
  communicator parent_;
  std::optional<detail::waiter> waiter_;
  std::optional<detail::progress_thread> progress_;
  std::optional<detail::check::checker> checker_;
  std::optional<detail::control::liveness> liveness_;
  std::optional<detail::profile::profiler> profiler_;
  std::optional<detail::diagnosis::watchdog> watchdog_;
};

}  // namespace onward
