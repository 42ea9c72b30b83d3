// The desk and the gate of one-sided access. The order of each side's steps is this file's.

#include "one_sided/desk.hpp"

#include <optional>

#include <gtest/gtest.h>

#include "explorer.hpp"

namespace onward::memory_model {
namespace {

using detail::desk;

class offers : public testing::Test {
 protected:
  /// Two origins each add 1 to the owner's counter, at the desk or else by themselves.
  verdict run(weakening control = {}) {
    const auto reset = [this] {
      shared_.emplace();
      done_ = {};
    };
    const std::span watched(reinterpret_cast<const std::byte*>(&shared_.emplace().table), 64);
    return explore({reset, {[this] { add(0); }, [this] { add(1); }, [this] { serve(); }}, watched},
                   control);
  }

 private:
  static constexpr std::uint64_t part = desk::first_part;

  struct shared_words {
    desk table;
    detail::ordering::mutex updating;
  };

  std::byte read_paper() {
    const std::span paper = shared_.value().table.paper();
    reads(paper.data(), paper.size());
    return paper[0];
  }
  void carry_out(std::byte origin) {
    writes(&done_, sizeof done_);
    require(!std::exchange(done_.at(static_cast<std::size_t>(origin)), true));
  }

  void add(int origin) {
    auto& [table, updating] = shared_.value();
    const auto own = static_cast<std::byte>(origin);
    if (!table.try_offer(part, {&own, 1})) return;
    if (!table.is_answered()) {
      updating.lock();
      const bool withdrawn = !table.is_answered();
      if (withdrawn) {
        table.vacate();
        carry_out(own);
      }
      updating.unlock();
      if (withdrawn) return;
    }
    require(read_paper() == ~own);
    table.vacate();
  }
  void serve() {
    auto& [table, updating] = shared_.value();
    if (table.offered_part() != part || !updating.try_lock()) return;
    if (table.offered_part() == part) {
      const std::byte origin = read_paper();
      carry_out(origin);
      const std::byte reply = ~origin;
      table.answer({&reply, 1});
    }
    updating.unlock();
  }

  std::optional<shared_words> shared_;
  std::array<bool, 2> done_{};
};

TEST_F(offers, are_carried_out_once_and_answered_to_their_origin) {
  EXPECT_EQ(run(), verdict::sound);
}

TEST_F(offers, need_each_release_and_acquire) {
  EXPECT_EQ(run({"try_offer", access::store}), verdict::data_race);
  EXPECT_EQ(run({"try_offer", access::update}), verdict::data_race);
  EXPECT_EQ(run({"offered_part", access::load}), verdict::data_race);
  EXPECT_EQ(run({"answer", access::store}), verdict::data_race);
  EXPECT_EQ(run({"is_answered", access::load}), verdict::data_race);
  EXPECT_EQ(run({"vacate", access::store}), verdict::data_race);
}

/// The owner reuses its part once the origin is out, and sleeps until then.
verdict closing(weakening control = {}) {
  struct shared_words {
    std::array<detail::gate::mark, 2> marks;
    detail::ordering::atomic<bool> bell;
    int part = 0;

    detail::gate entrance() { return detail::gate(reinterpret_cast<std::byte*>(marks.data())); }
  };
  std::optional<shared_words> shared;
  const auto origin = [&] {
    shared_words& host = shared.value();
    if (host.entrance().enter(0)) writes(&host.part, sizeof host.part);
    if (host.entrance().leave(0)) host.bell.store(true);
  };
  const auto owner = [&] {
    shared_words& host = shared.value();
    host.entrance().shut();
    if (host.entrance().is_inside(0)) until([&] { return host.bell.load(); });
    writes(&host.part, sizeof host.part);
  };
  return explore({[&] { shared.emplace(); }, {origin, owner}}, control);
}

TEST(part_gate, keeps_origins_out_of_a_part_that_is_given_up) {
  EXPECT_EQ(closing(), verdict::sound);
}

TEST(part_gate, needs_each_fence_and_its_release_and_acquire) {
  EXPECT_EQ(closing({"enter", access::full_fence}), verdict::data_race);
  EXPECT_NE(closing({"shut", access::full_fence}), verdict::sound);
  EXPECT_EQ(closing({"leave", access::full_fence}), verdict::stuck);
  EXPECT_EQ(closing({"leave", access::store}), verdict::data_race);
  EXPECT_EQ(closing({"is_inside", access::load}), verdict::data_race);
}

}  // namespace
}  // namespace onward::memory_model
