// The sleep handshake. The flag is the product's; the bell, which is a socket there, and the order
// of a sleeper's steps, which is waiter::sleep's, are this file's.

#include <array>
#include <optional>

#include <gtest/gtest.h>

#include "explorer.hpp"
#include "shm/sleep_flag.hpp"

namespace onward::memory_model {
namespace {

using detail::shm::fenced_by;

/// Two ranks each publish news for a third, which needs both.
class handshake {
 public:
  explicit handshake(fenced_by how) : how_(how) {}

  verdict run(weakening control = {}) {
    const auto reset = [this] { shared_.emplace(); };
    return explore({reset, {[this] { wake(0); }, [this] { wake(1); }, [this] { sleep(); }}},
                   control);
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
    if (host.asleep.is_raised(detail::shm::for_frames, how_) && host.asleep.take_down()) {
      host.bell.exchange(true);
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
      host.asleep.raise(detail::shm::for_frames, how_);
      if (!poll()) until([&] { return host.bell.load(std::memory_order_acquire); });
      host.asleep.lower();
      host.bell.exchange(false);
    }
  }

  fenced_by how_;
  std::optional<shared_words> shared_;
};

TEST(sleep_handshake, loses_no_wake_up) {
  EXPECT_EQ(handshake(fenced_by::sleeper).run(), verdict::sound);
  EXPECT_EQ(handshake(fenced_by::wakers).run(), verdict::sound);
}

TEST(sleep_handshake, needs_a_fence_on_each_side) {
  EXPECT_EQ(handshake(fenced_by::sleeper).run({"raise", access::membarrier}), verdict::stuck);
  EXPECT_EQ(handshake(fenced_by::sleeper).run({"is_raised", access::light_fence}), verdict::stuck);
  EXPECT_EQ(handshake(fenced_by::wakers).run({"raise", access::update}), verdict::stuck);
  EXPECT_EQ(handshake(fenced_by::wakers).run({"order_by_update", access::update}), verdict::stuck);
}

}  // namespace
}  // namespace onward::memory_model
