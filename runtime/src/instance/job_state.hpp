#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string_view>

#include <onward/job.hpp>

#include "diagnosis/watchdog.hpp"
#include "engine/engine.hpp"
#include "engine/helper_thread.hpp"
#include "engine/waiter.hpp"
#include "process/launcher.hpp"

namespace onward {

/// Everything that a rank is made of, in the order in which it comes to be.
class job::state {
 public:
  explicit state(job_options options);

  void finish(call_site site);
  [[noreturn]] void abort(int status, std::string_view reason) noexcept;

  detail::engine& engine() noexcept { return *engine_; }
  [[nodiscard]] const detail::launcher& launcher() const noexcept { return *launcher_; }
  [[nodiscard]] bool finished() const noexcept { return finished_; }
  /// False in a child made by fork, which must leave the parent's job alone.
  [[nodiscard]] bool owned_by_this_process() const noexcept;

 private:
  void start_engine(job_options options);
  void wait_for_the_others(call_site site);
  void close_transports(call_site site);

  pid_t process_;
  bool finished_ = false;
  std::unique_ptr<detail::launcher> launcher_;
  detail::job_map map_;
  std::unique_ptr<detail::network> network_;
  std::optional<detail::engine> engine_;
  std::optional<detail::waiter> waiter_;
  std::optional<detail::helper_thread> helper_;
  std::optional<detail::diagnosis::watchdog> watchdog_;
};

}  // namespace onward
