#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <thread>
#include <unordered_map>
#include <vector>

#include "check/buffers.hpp"
#include "check/journal.hpp"

namespace onward::detail::check {

/// The work of one call, or of one request. A persistent request starts it many times.
struct task {
  site_id at = 0;
  call_form form{};
  std::vector<range> reads;
  std::vector<range> writes;
  std::optional<message_start> send;
  std::optional<message_start> receive;
  process_group senders;  ///< What the source in a status refers to.
  std::optional<collective_start> collective;
  bool is_collective = false;  ///< Also if the referee does not hear of it.
  handle request = 0;
  bool claimed = false;  ///< Its receive has started already, at a probe.

  /// Of a one-sided access.
  std::optional<window_access> access;
  std::vector<range> at_target;

  // From each start on.
  bool active = false;
  bool overlaps = false;  ///< So its buffers may well change, and that has been reported.
  bool unclear = false;
  bool cancelled = false;
  std::vector<claim_set::ticket> held;
  std::vector<claim_set::ticket> held_at_target;
  std::optional<std::uint64_t> input_print;
  std::optional<std::uint64_t> output_print;
  std::unique_ptr<landing> filling;
};

/// The ranks that share a window or a file.
struct party {
  std::uint64_t context = 0;
  process_group members;
  bool compared = false;
};

struct window_record {
  using by_target = std::multimap<int, std::shared_ptr<task>>;

  by_target using_buffers;
  by_target under_way;  ///< Their buffers are free, but they may not have taken effect.
  /// The accesses of the open epoch, if fences or groups delimit it.
  std::vector<claim> in_epoch;

  /// The fence that may have opened an epoch, and the count of collectives up to it.
  std::optional<site_id> fence;
  std::uint64_t collectives_at_fence = 0;
  /// Since that fence: an access in its epoch, and the opening of another epoch that had accesses.
  std::optional<site_id> fenced_access;
  std::optional<site_id> other_epoch;
  site_id last_opening = 0;
};

/// Follows one rank's calls: finds what shows locally, and writes the rest to the journal. The
/// members of `call` are its interface, and hold the mutex around everything else here.
class recorder {
 public:
  recorder(int rank, journal& log, std::function<void(const finding&)> report);

  /// Null unless a job is being checked.
  static inline std::atomic<recorder*> active = nullptr;

  /// At the end of the job: reports the requests and handles that are left.
  void finish();
  /// An error ends the job. It may be a truncation, so the referee is to pair the open receives.
  void give_up_receives() noexcept;

 private:
  friend class call;
  friend void stop_comparing(std::string_view reason);

  static constexpr std::size_t most_claims = 1U << 16U;
  static constexpr std::size_t most_landings = 16;

  struct side {
    site_id at;
    std::string detail;
  };
  struct owned_handle {
    site_id at;
    const char* kind;
    int copies;
  };

  // recorder.cpp
  site_id site_of(const call& made);
  void report(mistake what, const side& first, const std::optional<side>& second = {});
  moment now(std::uint64_t operation, site_id at) const;
  void enter(const call& entered);
  std::shared_ptr<task> task_of(handle request) const;

  void start(task& work);
  void announce(task& work, message_start& message);
  void announce(task& work, collective_start& collective);
  void claim_buffers(task& work);
  /// After the call that started it, if the work goes on.
  void watch_buffers(task& work, bool done);
  /// Compares them with what they were, unless `end` is empty.
  void release_buffers(task& work, std::optional<site_id> end);
  void observe_landings() noexcept;
  void end(task& work, site_id at, outcome how, const receipt& status = {});

  // windows.cpp
  void start_access(const std::shared_ptr<task>& work);
  void flush(window_record& window, int rank, bool remotely, site_id at);
  void fence(handle window, fence_assertions asserted, task& work);
  void close_window(handle window, site_id at);
  void forget_completed_accesses();
  void forget_passive_accesses();
  [[nodiscard]] std::uint64_t space_of(handle window, int rank) const;

  const int rank_;
  journal& log_;
  std::function<void(const finding&)> report_;
  std::mutex mutex_;
  std::atomic<bool> resigned_ = false;

  std::map<std::pair<const void*, const char*>, site_id> site_ids_;
  std::vector<site> sites_;
  std::map<std::string, pattern_id> pattern_ids_;
  std::vector<pattern> patterns_{pattern{}};
  std::set<std::tuple<mistake, site_id, site_id>> reported_;

  thread_level level_ = thread_level::multiple;
  std::thread::id main_thread_;
  std::vector<std::pair<std::thread::id, const call*>> inside_;

  std::uint64_t operations_ = 0;
  std::uint64_t collectives_ = 0;
  std::unordered_map<std::uint64_t, std::uint64_t> sequences_;  // By context.
  std::unordered_map<handle, std::shared_ptr<task>> requests_;  // And claimed messages.
  std::unordered_map<handle, owned_handle> handles_;
  std::unordered_map<handle, party> parties_;
  std::unordered_map<handle, window_record> windows_;

  claim_set claims_;
  std::vector<landing*> landings_;  // A few, which every call looks at.
  /// Whatever the program does now may depend on which message came first.
  int open_wildcards_ = 0;
  bool probed_ = false;

  /// Accesses under shared locks since the last collective, the first few of them completed.
  std::vector<claim> passive_;
  std::size_t passive_completed_ = 0;
};

}  // namespace onward::detail::check
