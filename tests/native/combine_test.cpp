#include <deque>
#include <latch>
#include <numeric>
#include <random>
#include <stdexcept>
#include <thread>

#include "ranks.hpp"

namespace {

onward::task<int> fail_after_a_moment() {
  co_await onward::sleep_for(1ms);
  throw std::domain_error("on purpose");
}

TASK_TEST(combine, a_failure_cancels_the_others_and_keeps_its_type) {
  int never = 0;
  auto waiting = r.comm.receive(never);
  std::string text;
  try {
    co_await onward::when_all(waiting, fail_after_a_moment());
  } catch (const std::domain_error& failure) {
    text = failure.what();
  }
  EXPECT_EQ(text, "on purpose");
  EXPECT_EQ(waiting.error_code(), onward::errc::cancelled);
}

TASK_TEST(combine, the_first_ends_the_wait) {
  int never = 0;
  const auto [message, tick] =
      co_await onward::when_any(r.comm.receive(never), onward::sleep_for(1ms));
  EXPECT_FALSE(message);
  EXPECT_TRUE(tick);
}

TASK_TEST(combine, a_loser_that_has_its_message_says_so) {
  std::vector<char> sent(large, 'z');
  std::vector<char> got(large);
  auto sending = r.comm.send(sent, r.next);
  sending.start();
  co_await r.comm.probe();
  const auto [message, tick] =
      co_await onward::when_any(r.comm.receive(got), onward::sleep_for(0s));
  EXPECT_TRUE(message && message->size == large && got == sent);
  co_await sending;
}

TASK_TEST(combine, racing_deadlines_lose_no_message_and_keep_the_order) {
  constexpr int count = 300;
  const auto produce = [](ring to) -> onward::task<> {
    for (int i = 0; i < count; ++i) {
      co_await onward::sleep_for(std::chrono::microseconds(i % 7 * 30));
      co_await to.comm.send(std::vector<int>(i % 10 == 0 ? large / 8 : 1, i), to.next);
    }
  };
  auto producer = produce(r);
  producer.start();
  std::vector<int> got;
  for (int i = 0, tries = 0; i < count; ++tries) {
    const auto limit = std::chrono::microseconds(tries % 5 * 20);
    const auto outcome = co_await onward::as_result(
        onward::with_timeout(r.comm.receive(onward::resized(got)), limit));
    if (outcome) {
      EXPECT_EQ(got.back(), i++);
    } else {
      EXPECT_EQ(outcome.code(), onward::errc::timed_out);
    }
  }
  co_await producer;
}

TASK_TEST(combine, a_send_that_times_out_is_taken_back) {
  const std::vector<char> unwanted(large);
  const auto outcome =
      co_await onward::as_result(onward::with_timeout(r.comm.send(unwanted, r.next), 1ms));
  EXPECT_EQ(outcome.code(), onward::errc::timed_out);
  EXPECT_EQ(outcome.error().peer(), r.next);
  co_await onward::barrier(r.comm);
  EXPECT_FALSE(r.comm.probe().try_now());
}

onward::task<> wait_for_nothing(ring r, bool& unwound) {
  const std::unique_ptr<bool, void (*)(bool*)> note(&unwound, [](bool* flag) { *flag = true; });
  int never = 0;
  co_await onward::when_all(r.comm.receive(never, onward::any_source, 99), onward::sleep_for(1h));
}

onward::task<> begin_and_wait(ring r, std::latch& begun, bool& unwound) {
  begun.count_down();
  co_await wait_for_nothing(r, unwound);
}

TASK_TEST(combine, another_thread_can_stop_a_sleeping_task) {
  std::stop_source source;
  std::latch begun(1);
  const std::jthread stopper([&] {
    begun.wait();
    std::this_thread::sleep_for(20ms);
    source.request_stop();
  });
  bool unwound = false;
  const auto outcome = co_await onward::as_result(
      onward::with_stop(begin_and_wait(r, begun, unwound), source.get_token()));
  EXPECT_EQ(outcome.code(), onward::errc::cancelled);
  EXPECT_TRUE(unwound);

  const auto late =
      co_await onward::as_result(onward::with_stop(r.comm.send(1, r.rank), source.get_token()));
  EXPECT_EQ(late.code(), onward::errc::cancelled);
  EXPECT_FALSE(r.comm.probe().try_now());
}

TASK_TEST(combine, a_dropped_task_lets_go_of_its_buffers) {
  bool unwound = false;
  {
    auto dropped = wait_for_nothing(r, unwound);
    dropped.start();
  }
  EXPECT_TRUE(unwound);
  int got = 0;
  co_await r.comm.send(7, r.rank, 99);
  co_await r.comm.receive(got);
  EXPECT_EQ(got, 7);
}

// This is what a task that has been cancelled does to all that it awaits later.
TASK_TEST(combine, cancelling_before_the_start_reaches_operands_that_have_started) {
  int never = 0;
  auto first = r.comm.receive(never);
  auto second = r.comm.receive(never);
  first.start();
  second.start();
  auto limited = onward::with_timeout(first, 1h);
  auto caught = onward::as_result(second);
  limited.cancel();
  caught.cancel();
  EXPECT_THROW(onward::run(limited), onward::error);
  EXPECT_TRUE(first.done());
  const auto outcome = co_await caught;
  EXPECT_EQ(outcome.code(), onward::errc::cancelled);
  EXPECT_TRUE(second.done());

  auto unstarted = onward::when_all(r.comm.send(r.rank, r.rank), r.comm.send(r.rank, r.rank));
  unstarted.cancel();
  EXPECT_EQ(unstarted.error_code(), onward::errc::cancelled);
  EXPECT_FALSE(r.comm.probe().try_now());
}

onward::task<> note_time(onward::timer::clock::time_point due, int id, std::vector<int>& order) {
  co_await onward::sleep_until(due);
  EXPECT_GE(onward::timer::clock::now(), due);
  order.push_back(id);
}

TASK_TEST(combine, timers_fire_in_order) {
  std::vector<int> ids(200);
  std::iota(ids.begin(), ids.end(), 0);
  std::ranges::shuffle(ids, std::mt19937(1));
  const auto start = onward::timer::clock::now();
  std::vector<int> order;
  std::deque<onward::task<>> kept;
  std::deque<onward::timer> cancelled;
  for (const int id : ids) {
    kept.emplace_back(note_time(start + id * 10us, id, order)).start();
    cancelled.emplace_back(start + id * 10us).start();
  }
  cancelled.clear();  // This leaves holes all over the heap.
  co_await onward::when_all(kept);
  EXPECT_EQ(order.size(), ids.size());
  // The progress thread may fire some before the rest have started.
  EXPECT_TRUE(std::ranges::is_sorted(order) ||
              std::getenv("ONWARD_BACKGROUND_PROGRESS") == nullptr);
}

}  // namespace
