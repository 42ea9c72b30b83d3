// Models of the protocols that rest on memory order. They are copies of the real accesses,
// so a change there needs a change here. Each is also checked with one safeguard taken out, which
// shows both that the safeguard is needed and that the search can find a fault.

#include <gtest/gtest.h>

#include "explorer.hpp"

namespace onward::memory_model {
namespace {

constexpr auto relaxed = std::memory_order_relaxed;
constexpr auto acquire = std::memory_order_acquire;
constexpr auto release = std::memory_order_release;
constexpr auto acq_rel = std::memory_order_acq_rel;

/// transports/shm/ring.hpp
struct ring {
  static constexpr int slots = 2;
  static constexpr int frames = 5;
  enum : int { consumed, flag, payload = flag + slots };

  std::memory_order publish = release;
  std::memory_order notice = acquire;
  std::memory_order give_back = release;
  std::memory_order see_room = acquire;

  [[nodiscard]] thread writer() const {
    int seen = 0;
    for (int frame = 1; frame <= frames; ++frame) {
      if (frame - seen > slots) seen = co_await await(consumed, frame - slots, see_room);
      co_await touch(payload + frame % slots);
      co_await store(flag + frame % slots, frame, publish);
    }
  }
  [[nodiscard]] thread reader() const {
    for (int frame = 1; frame <= frames; ++frame) {
      co_await await(flag + frame % slots, frame, notice);
      co_await touch(payload + frame % slots);
      co_await store(consumed, frame, give_back);
    }
  }
  [[nodiscard]] verdict check() const {
    return explore({[this] { return writer(); }, [this] { return reader(); }});
  }
};

TEST(ring, never_lets_both_sides_use_a_slot) { EXPECT_EQ(ring{}.check(), verdict::sound); }

TEST(ring, needs_each_release_and_acquire) {
  EXPECT_EQ(ring{.publish = relaxed}.check(), verdict::data_race);
  EXPECT_EQ(ring{.notice = relaxed}.check(), verdict::data_race);
  EXPECT_EQ(ring{.give_back = relaxed}.check(), verdict::data_race);
  EXPECT_EQ(ring{.see_room = relaxed}.check(), verdict::data_race);
}

/// The baton of transports/shm/slot.hpp: a question in it, a frame in the ring, and then an answer.
struct baton {
  enum : int { flag, payload, ring_flag, overtaken };

  std::memory_order pass = release;
  bool ring_first = true;

  [[nodiscard]] thread asker() const {
    co_await touch(payload);
    co_await store(flag, 1, pass);
    co_await store(ring_flag, 1, release);
    co_await await(flag, 2, acquire);
    co_await touch(payload);
  }
  [[nodiscard]] thread answerer() const {
    int in_ring = 0;
    if (ring_first) in_ring = co_await load(ring_flag, acquire);
    const int in_baton = co_await load(flag, acquire);
    if (!ring_first) in_ring = co_await load(ring_flag, acquire);
    if (in_ring > in_baton) co_await await(overtaken, 1, relaxed);  // For ever.
    co_await await(flag, 1, acquire);
    co_await touch(payload);
    co_await store(flag, 2, pass);
  }
  [[nodiscard]] verdict check() const {
    return explore({[this] { return asker(); }, [this] { return answerer(); }});
  }
};

TEST(baton, is_never_shared_or_overtaken) { EXPECT_EQ(baton{}.check(), verdict::sound); }

TEST(baton, needs_its_release_and_the_order_of_its_loads) {
  EXPECT_EQ(baton{.pass = relaxed}.check(), verdict::data_race);
  EXPECT_EQ(baton{.ring_first = false}.check(), verdict::stuck);
}

/// shm_transport's arm(), disarm() and wake(), under waiter::sleep(). Two ranks wake a third, with
/// a frame or with room for one; it needs both.
struct sleep_handshake {
  enum : int { asleep, bell, news };
  enum class ordering : std::uint8_t { by_membarrier, by_wakers, by_a_fence_in_the_sleeper_alone };

  ordering how = ordering::by_membarrier;
  bool polls_after_arming = true;
  bool silences_before_arming = true;
  bool disarms_by_exchange = true;

  [[nodiscard]] thread waker(int which) const {
    co_await store(news + which, 1, release);
    if (how == ordering::by_wakers) co_await fetch_or(asleep, 0, acq_rel);
    int sleeps = co_await load(asleep, relaxed);
    if (sleeps != 0) sleeps = co_await exchange(asleep, 0, acq_rel);
    if (sleeps != 0) co_await exchange(bell, 1, acq_rel);
  }
  [[nodiscard]] thread sleeper() const {
    int seen = 0;
    for (bool armed = false; seen != 3; armed = !armed) {
      const int before = seen;
      for (int which = 0; which < 2 && (polls_after_arming || !armed); ++which) {
        const int arrived = co_await load(news + which, acquire);
        seen |= arrived << which;
      }
      if (!armed) {
        co_await exchange(asleep, 1, acq_rel);
        if (how == ordering::by_membarrier) co_await membarrier();
        if (how == ordering::by_a_fence_in_the_sleeper_alone) co_await fence();
        continue;
      }
      if (!silences_before_arming) co_await exchange(bell, 0, acq_rel);
      if (seen == before) co_await await(bell, 1, acquire);
      const auto clear = disarms_by_exchange ? exchange : store;
      co_await clear(asleep, 0, relaxed);
      co_await exchange(bell, 0, acq_rel);
    }
  }
  [[nodiscard]] verdict check() const {
    return explore(
        {[this] { return waker(0); }, [this] { return waker(1); }, [this] { return sleeper(); }});
  }
};

TEST(sleep_handshake, loses_no_wake_up) {
  EXPECT_EQ(sleep_handshake{}.check(), verdict::sound);
  EXPECT_EQ(sleep_handshake{sleep_handshake::ordering::by_wakers}.check(), verdict::sound);
}

TEST(sleep_handshake, needs_each_step) {
  constexpr auto one_sided = sleep_handshake::ordering::by_a_fence_in_the_sleeper_alone;
  EXPECT_EQ(sleep_handshake{one_sided}.check(), verdict::stuck);
  EXPECT_EQ(sleep_handshake{.polls_after_arming = false}.check(), verdict::stuck);
  EXPECT_EQ(sleep_handshake{.silences_before_arming = false}.check(), verdict::stuck);
  // A plain store would end the release sequence that carries a waker's news to the next arm().
  constexpr sleep_handshake plain{.how = sleep_handshake::ordering::by_wakers,
                                  .disarms_by_exchange = false};
  EXPECT_EQ(plain.check(), verdict::stuck);
}

/// runtime/src/engine/ownership.hpp
struct biased_lock {
  enum : int { visits, contended, mutex, engine };

  bool uses_membarrier = true;
  std::memory_order leave = release;
  std::memory_order end_visit = release;
  std::memory_order see_contention = acquire;
  std::memory_order see_visits = acquire;

  [[nodiscard]] thread application() const {
    for (int count = 0; count < 6; count += 2) {
      co_await store(visits, count + 1, relaxed);
      const int must_wait = co_await load(contended, see_contention);
      if (must_wait != 0) {
        co_await lock(mutex);
        co_await unlock(mutex);
      }
      co_await touch(engine);
      co_await store(visits, count + 2, leave);
    }
  }
  [[nodiscard]] thread visitor() const {
    for (int attempt = 0; attempt < 2; ++attempt) {
      co_await lock(mutex);
      co_await store(contended, 1, release);
      const access barrier = uses_membarrier ? membarrier() : fence();
      co_await barrier;
      const int count = co_await load(visits, see_visits);
      if (count % 2 == 0) co_await touch(engine);
      co_await store(contended, 0, end_visit);
      co_await unlock(mutex);
    }
  }
  [[nodiscard]] verdict check() const {
    return explore({[this] { return application(); }, [this] { return visitor(); }});
  }
};

TEST(biased_lock, lets_one_thread_in_at_a_time) {
  EXPECT_EQ(biased_lock{}.check(), verdict::sound);
}

TEST(biased_lock, needs_the_membarrier_and_each_release_and_acquire) {
  EXPECT_EQ(biased_lock{.uses_membarrier = false}.check(), verdict::data_race);
  EXPECT_EQ(biased_lock{.leave = relaxed}.check(), verdict::data_race);
  EXPECT_EQ(biased_lock{.end_visit = relaxed}.check(), verdict::data_race);
  EXPECT_EQ(biased_lock{.see_contention = relaxed}.check(), verdict::data_race);
  EXPECT_EQ(biased_lock{.see_visits = relaxed}.check(), verdict::data_race);
}

}  // namespace
}  // namespace onward::memory_model
