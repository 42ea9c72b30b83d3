// The sleep handshake. The flag is the product's; the bell, which is a socket there, and the order
// of a sleeper's steps, which is waiter::sleep's, are this file's.

#include <array>
#include <optional>

#include <gtest/gtest.h>

#include "explorer.hpp"
#include "shm/sleep_flag.hpp"

namespace onward::memory_model {
namespace {

/// When a waker waives the fences.
enum class waiver : std::uint8_t { never, at_the_start, after_its_fence };

/// A rank needs two pieces of news. With a waiver both come from one rank, to keep the search
/// short.
class handshake {
 public:
  explicit handshake(waiver when) : when_(when) {}

  verdict run(weakening control = {}) {
    const auto reset = [this] {
      shared_.emplace();
      if (when_ == waiver::at_the_start) shared_->asleep.waive_fences();
    };
    const auto sleeper = [this] { sleep(); };
    if (when_ == waiver::never) {
      return explore({reset, {[this] { wake(0); }, [this] { wake(1); }, sleeper}}, control);
    }
    const auto waker = [this] {
      wake(0);
      wake(1);
    };
    return explore({reset, {waker, sleeper}}, control);
  }

 private:
  struct shared_words {
    detail::shm::sleep_flag asleep;
    detail::ordering::atomic<bool> bell;
    std::array<detail::ordering::atomic<bool>, 2> news;
  };

  void wake(int which) {
    shared_words& host = shared_.value();
    host.news.at(which).store(true, std::memory_order_release);
    if (host.asleep.is_waived()) return;
    if (host.asleep.is_raised(detail::shm::for_frames)) {
      if (host.asleep.lower()) host.bell.exchange(true);
    } else if (when_ == waiver::after_its_fence) {
      host.asleep.waive_fences();
    }
  }
  void sleep() {
    shared_words& host = shared_.value();
    std::array<bool, 2> seen{};
    const auto poll = [&] {
      const auto before = seen;
      for (const int i : {0, 1}) seen[i] = seen[i] || host.news[i].load(std::memory_order_acquire);
      return seen != before;
    };
    while (!seen[0] || !seen[1]) {
      host.asleep.raise(detail::shm::for_frames);
      if (!poll()) until([&] { return host.bell.load(std::memory_order_acquire); });
      host.asleep.lower();
      host.bell.exchange(false);
    }
  }

  waiver when_;
  std::optional<shared_words> shared_;
};

TEST(sleep_handshake, loses_no_wake_up) {
  for (const waiver when : {waiver::never, waiver::at_the_start, waiver::after_its_fence}) {
    EXPECT_EQ(handshake(when).run(), verdict::sound);
  }
}

TEST(sleep_handshake, needs_a_fence_on_each_side) {
  EXPECT_EQ(handshake(waiver::never).run({"raise", access::full_fence}), verdict::stuck);
  EXPECT_EQ(handshake(waiver::never).run({"is_raised", access::full_fence}), verdict::stuck);
  for (const waiver when : {waiver::at_the_start, waiver::after_its_fence}) {
    EXPECT_EQ(handshake(when).run({"raise", access::membarrier}), verdict::stuck);
    EXPECT_EQ(handshake(when).run({"is_waived", access::light_fence}), verdict::stuck);
  }
}

}  // namespace
}  // namespace onward::memory_model
