#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string_view>

#include "check/events.hpp"
#include "support/encoding.hpp"

namespace onward::detail::control {
class control_plane;
}

namespace onward::detail::check {

/// Carries a rank's events to rank 0, in batches, over the control plane. So they take no part in
/// the program's own traffic, and they leave even while the rank is stuck. Any thread may use it.
///
/// What arrives is always a prefix of what was written: once it gives up, it stays closed.
class journal {
 public:
  /// Gets each batch once and in order, on the control plane's thread of rank 0.
  using reader = std::function<void(int rank, std::vector<event>& batch)>;

  /// Before the control plane starts.
  journal(control::control_plane& plane, reader read);
  ~journal();

  /// Waits if the referee is far behind.
  template <class Event>
  void write(const Event& what) {
    std::unique_lock hold(mutex_);
    if (closed_) return;
    batch_.put(index_of(std::type_identity<Event>(), static_cast<event*>(nullptr)));
    batch_.put(what);
    ++written_;
    if (batch_.bytes.size() >= full_batch) hurry(hold);
  }

  /// Returns whether all that was written has been read within this time.
  bool flush(std::chrono::milliseconds patience);
  void close();
  [[nodiscard]] bool closed();
  /// How long an event waits at most before it leaves.
  [[nodiscard]] std::chrono::milliseconds period() const noexcept { return period_; }

  /// After so long, the referee counts as gone.
  static constexpr std::chrono::seconds longest_wait{60};

 private:
  static constexpr std::size_t full_batch = 64 << 10U;
  class courier;

  template <class Event, class... All>
  static constexpr std::size_t index_of(std::type_identity<Event>, std::variant<All...>*) {
    std::size_t index = 0;
    (void)((std::is_same_v<Event, All> || (++index, false)) || ...);
    return index;
  }
  void hurry(std::unique_lock<std::mutex>& hold);
  void wake_courier();

  const std::chrono::milliseconds period_;
  std::mutex mutex_;
  std::condition_variable moved_;
  encoder batch_;
  std::uint64_t written_ = 0;
  std::uint64_t delivered_ = 0;
  bool urgent_ = false;
  bool closed_ = false;
  std::unique_ptr<courier> courier_;
};

}  // namespace onward::detail::check
