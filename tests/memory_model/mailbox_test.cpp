// The mailbox, with the allocator of its room.

#include "shm/mailbox.hpp"

#include <algorithm>
#include <optional>

#include <gtest/gtest.h>

#include "explorer.hpp"
#include "shm/sleep_flag.hpp"

namespace onward::memory_model {
namespace {

namespace shm = detail::shm;

class letters : public testing::Test {
 protected:
  /// Two writers race to push, one of them twice, and room is used again.
  verdict two_writers(weakening control = {}) {
    const auto twice = [this] {
      until([this] { return try_post(0, 1); });
      until([this] { return try_post(0, 2); });
    };
    const auto once = [this] { until([this] { return try_post(1, 1); }); };
    return explore({[this] { reset(3); }, {twice, once, [this] { read(3); }}, watched()}, control);
  }

  /// The mailbox is full, and its writer sleeps until it is woken.
  verdict sleeping_writer(weakening control = {}) {
    const auto fill = [this] {
      reset(1);
      require(try_post(0, 1));
    };
    const auto write = [this] {
      shared_words& own = writer_.value();
      for (bool posted = false; !posted;) {
        own.asleep.raise(shm::for_room);
        posted = try_post(0, 2);
        if (!posted) until([&] { return own.bell.load(std::memory_order_acquire); });
        own.asleep.lower();
        own.bell.exchange(false);
      }
    };
    return explore({fill, {write, [this] { read(2); }}, watched()}, control);
  }

 private:
  static constexpr int ranks = 3;
  using text = std::array<std::uint64_t, 2>;

  struct shared_words {
    shm::sleep_flag asleep;
    detail::ordering::atomic<bool> bell;
  };

  void reset(std::size_t units) {
    memory_ = {};
    box_ = shm::mailbox(memory_.data(), ranks, units);
    writer_.emplace();
  }
  [[nodiscard]] std::span<const std::byte> watched() const { return memory_; }

  bool try_post(int writer, std::uint64_t number) {
    const text words{number, static_cast<std::uint64_t>(writer)};
    return box_.try_post(writer, std::as_bytes(std::span(words)),
                         {{&words, sizeof words}, 0, sizeof words});
  }
  void read(std::uint64_t count) {
    std::array<std::uint64_t, 2> seen{};
    const auto take = [&](int writer, detail::bytes head, detail::bytes body) {
      reads(head.data(), head.size());
      reads(body.data(), body.size());
      const text expected{++seen.at(writer), static_cast<std::uint64_t>(writer)};
      require(std::ranges::equal(head, std::as_bytes(std::span(expected))));
      require(std::ranges::equal(body, head));
    };
    const auto wake = [this](int /*writer*/) {
      shared_words& other = writer_.value();
      if (other.asleep.is_raised(shm::for_room) && other.asleep.lower()) other.bell.exchange(true);
    };
    while (seen[0] + seen[1] != count) {
      until([this] { return box_.has_letters(); });
      box_.collect(take, wake);
    }
  }

  alignas(4096) std::array<std::byte, shm::mailbox::footprint(ranks, 3)> memory_{};
  shm::mailbox box_;
  std::optional<shared_words> writer_;
};

TEST_F(letters, come_whole_and_in_each_writers_order) { EXPECT_EQ(two_writers(), verdict::sound); }

TEST_F(letters, need_each_release_and_acquire) {
  EXPECT_EQ(two_writers({"try_post", access::update}), verdict::data_race);
  EXPECT_EQ(two_writers({"collect", access::update}), verdict::data_race);
  EXPECT_EQ(two_writers({"give_back", access::update}), verdict::data_race);
  EXPECT_EQ(two_writers({"claim", access::update}), verdict::data_race);
}

TEST_F(letters, a_writer_that_lacks_room_is_woken) { EXPECT_EQ(sleeping_writer(), verdict::sound); }

TEST_F(letters, that_needs_a_fence_on_each_side) {
  EXPECT_EQ(sleeping_writer({"ask_for_room", access::full_fence}), verdict::stuck);
  EXPECT_EQ(sleeping_writer({"collect", access::full_fence}), verdict::stuck);
}

}  // namespace
}  // namespace onward::memory_model
