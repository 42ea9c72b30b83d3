#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include <onward/detail/profiled_call.hpp>

#include "profile/record.hpp"
#include "transport/event_source.hpp"

namespace onward::detail {
class message_engine;
}

namespace onward::detail::profile {

/// Measures one rank. It has no timer: whoever comes by after an instant has passed writes its
/// sample. As the engine's first source it sees each wait before the poll that may end it, so
/// neither the engine nor the protocol has a line for it. The engine's lock comes before its mutex.
class recorder final : private event_source {
 public:
  /// There is one in a process. It outlives every call but the one that finishes the job.
  explicit recorder(message_engine& owner);
  ~recorder();
  recorder(const recorder&) = delete;
  recorder& operator=(const recorder&) = delete;

  static recorder* current() noexcept;

  void begin(profiled_call& call, const char* name, const void* caller);
  void meet(profiled_call& call, std::uint32_t meeting, int needed);
  void count(const profiled_call& call, int peer, std::size_t bytes);
  void end(profiled_call& call);

  /// From here on, copy() gives what there is now.
  void stop();
  /// Up to now, with the calls that are under way. For a thread that is not the application's.
  rank_record copy();

 private:
  /// A call has a caller; a native program's wait has a file for its name, and a line.
  struct site_key {
    const char* name;
    const void* caller;
    int line;

    bool operator==(const site_key&) const = default;
  };
  struct site_hash {
    std::size_t operator()(const site_key& key) const noexcept {
      return std::hash<const void*>()(key.caller) + key.line;
    }
  };

  [[nodiscard]] std::int64_t now() const noexcept;
  [[nodiscard]] bool sample_is_due(std::int64_t time) const noexcept {
    return time >= next_instant_.load(std::memory_order_relaxed);
  }
  bool poll() noexcept override;
  [[nodiscard]] int descriptor() const noexcept override { return -1; }
  void look(std::int64_t time);
  void follow_native_waits(std::int64_t time);

  // These need the mutex.
  std::uint16_t number_site(const site_key& key);
  bool slept(std::int64_t time);
  void open(profiled_call& call, const site_key& key, std::int64_t time);
  void close(profiled_call& call, std::int64_t time, int peer);
  void sample_until(std::int64_t time, int peer);
  [[nodiscard]] rank_record measured_until(std::int64_t time);

  message_engine& engine_;
  const std::int64_t epoch_;  // From the steady clock to the calendar, which hosts have in common.
  const std::int64_t start_;
  const std::size_t most_samples_;
  std::atomic<std::int64_t> next_instant_ = 0;
  std::atomic<bool> has_layer_ = false;  // Whether some layer announces its calls.

  std::mutex mutex_;
  rank_record record_;
  std::optional<rank_record> final_;
  std::unordered_map<site_key, std::uint16_t, site_hash> site_numbers_;
  std::vector<site_key> sites_;
  std::vector<profiled_call*> open_calls_;
  std::int64_t changed_ = start_;  // When `open_calls_` last became empty, or ceased to be.
  std::uint16_t last_site_ = no_site;
  bool last_was_vain_ = false;
  std::int64_t sleeps_seen_ = 0;
  std::int64_t spent_seen_ = 0;

  // A spell in which a native program waits and nothing completes. It needs the engine's lock.
  profiled_call spell_;
  std::int64_t spell_start_ = 0;
  std::int64_t last_poll_ = 0;
  std::uint64_t completions_seen_ = 0;
};

}  // namespace onward::detail::profile
