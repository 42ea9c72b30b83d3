// The engine's biased lock.

#include <optional>

#include <gtest/gtest.h>

#include "engine/ownership.hpp"
#include "explorer.hpp"

namespace onward::memory_model {
namespace {

class biased_lock : public testing::Test {
 protected:
  /// An application thread that enters twice, beside a visitor that tries twice.
  verdict entering(weakening control = {}) {
    return run(&detail::ownership::allow_visitors, {[this] { enter(2); }, [this] { visit(2); }},
               control);
  }
  verdict briefly(weakening control = {}) {
    const auto application = [this] {
      for (int i = 0; i != 2; ++i) lock().try_briefly([this] { return use_engine(); });
    };
    return run(&detail::ownership::allow_visitors, {application, [this] { visit(2); }}, control);
  }
  verdict concurrent_threads() {
    const auto application = [this] {
      if (!lock().try_briefly([this] { return use_engine(); })) enter(1);
    };
    return run(&detail::ownership::always_lock, {application, application, [this] { visit(1); }},
               {});
  }

  /// The visitor leaves with a sleeper on the sources, whom the application must then wake.
  verdict beside_a_sleeper() {
    struct counted final : detail::sleepers {
      void rouse() noexcept override { ++calls; }
      int calls = 0;
    } sleeper;
    bool asleep = false;
    const auto application = [&] {
      sleeper.calls = 0;
      bool must_wake = false;
      const auto step = [&] {
        must_wake = asleep;
        return use_engine();
      };
      if (!lock().try_briefly(step)) {
        lock().enter();
        step();
        lock().leave();
      }
      require(sleeper.calls == (must_wake ? 1 : 0));
    };
    const auto visitor = [&] {
      asleep = false;
      if (!lock().try_visit()) return;
      asleep = use_engine();
      lock().set_sleepers(&sleeper);
      lock().end_visit();
    };
    return run(&detail::ownership::allow_visitors, {application, visitor}, {});
  }

 private:
  verdict run(void (detail::ownership::*mode)() noexcept,
              std::vector<std::function<void()>> threads, weakening control) {
    const auto reset = [&] { (lock_.emplace().*mode)(); };
    return explore({reset, std::move(threads), {}, &detail::engine_depth}, control);
  }

  detail::ownership& lock() { return lock_.value(); }
  bool use_engine() {
    writes(&engine_, sizeof engine_);
    return true;
  }
  void enter(int times) {
    while (times-- != 0) {
      lock().enter();
      use_engine();
      lock().leave();
    }
  }
  void visit(int tries) {
    while (tries-- != 0) {
      if (!lock().try_visit()) continue;
      use_engine();
      lock().end_visit();
    }
  }

  std::optional<detail::ownership> lock_;
  int engine_ = 0;
};

TEST_F(biased_lock, lets_one_thread_in_at_a_time) {
  EXPECT_EQ(entering(), verdict::sound);
  EXPECT_EQ(briefly(), verdict::sound);
  EXPECT_EQ(concurrent_threads(), verdict::sound);
}

TEST_F(biased_lock, a_change_always_wakes_a_sleeper) {
  EXPECT_EQ(beside_a_sleeper(), verdict::sound);
}

TEST_F(biased_lock, needs_each_fence_release_and_acquire) {
  for (const weakening control : {weakening{"try_visit", access::membarrier},
                                  {"visits", access::load},
                                  {"end_visit", access::store},
                                  {"enter", access::light_fence},
                                  {"enter", access::load},
                                  {"count_visit", access::store}}) {
    EXPECT_EQ(entering(control), verdict::data_race) << control.function;
  }
  for (const access what : {access::light_fence, access::load, access::store}) {
    EXPECT_EQ(briefly({"try_briefly", what}), verdict::data_race);
  }
}

}  // namespace
}  // namespace onward::memory_model
