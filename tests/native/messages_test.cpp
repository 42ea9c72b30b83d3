#include <array>
#include <numeric>
#include <span>
#include <thread>

#include "ranks.hpp"

namespace {

struct particle {
  double position;
  int id;
};

static_assert(onward::receivable<particle&> && onward::receivable<std::span<int>>);
static_assert(onward::sendable<const std::string&> && onward::sendable<int (&)[2][3]>);
static_assert(!onward::receivable<std::span<const int>&> && !onward::receivable<int>);
static_assert(!onward::sendable<std::vector<bool>&> && !onward::sendable<std::vector<int*>&>);
static_assert(!onward::sendable<std::vector<std::string_view>&>);

TASK_TEST(messages, values_and_ranges_need_no_count) {
  const particle sent{1.5, r.rank};
  const std::array<int, 3> numbers{r.rank, 2, 3};
  particle got{};
  std::vector<int> roomy(5);
  co_await r.comm.send(sent, r.next, 1);
  co_await r.comm.send(numbers, r.next, 2);
  const onward::status second = co_await r.comm.receive(std::span(roomy), r.previous, 2);
  const onward::status first = co_await r.comm.receive(got);
  EXPECT_EQ(got.id, r.previous);
  EXPECT_EQ(first.source, r.previous);
  EXPECT_EQ(first.tag, 1);
  EXPECT_EQ(second.size, sizeof numbers);
  EXPECT_EQ(roomy, (std::vector{r.previous, 2, 3, 0, 0}));
}

TASK_TEST(messages, a_temporary_lives_as_long_as_its_send) {
  auto sending = r.comm.send(std::string(large, 'x'), r.next);
  const std::string reuse(large, 'y');
  std::string got;
  co_await onward::when_all(sending, r.comm.receive(onward::resized(got)));
  EXPECT_TRUE(got == std::string(large, 'x'));
}

TASK_TEST(messages, a_ragged_message_is_refused_and_kept) {
  const std::string three = "abc";
  co_await r.comm.send(three, r.next);
  std::vector<int> ints;
  const auto refused = co_await onward::as_result(r.comm.receive(onward::resized(ints)));
  EXPECT_EQ(refused.code(), onward::errc::invalid_argument);
  std::string text;
  co_await r.comm.receive(onward::resized(text));
  EXPECT_EQ(text, three);
}

TASK_TEST(messages, an_error_names_its_operation_and_peer) {
  co_await r.comm.send(1.0, r.next);
  char small = 0;
  const auto outcome = co_await onward::as_result(r.comm.receive(small));
  EXPECT_EQ(outcome.code(), onward::errc::truncated);
  EXPECT_EQ(outcome.error().peer(), r.previous);
  EXPECT_STREQ(outcome.error().operation(), "receive");
  EXPECT_THROW(static_cast<void>(*outcome), onward::error);
  EXPECT_THROW(static_cast<void>(r.comm.send(small, r.comm.size())), onward::error);
}

TASK_TEST(messages, a_matched_send_waits_for_its_receive) {
  auto sending = r.comm.send(r.rank, r.next, 0, onward::completion::matched);
  sending.start();
  const onward::status seen = co_await r.comm.probe();
  EXPECT_EQ(seen.size, sizeof(int));
  EXPECT_FALSE(sending.done());
  co_await onward::barrier(r.comm);
  int got = -1;
  co_await onward::when_all(sending, r.comm.receive(got));
  EXPECT_EQ(got, r.previous);
}

TASK_TEST(messages, a_send_cancelled_while_claimed_ends_once_it_is_given_back) {
  const std::vector<char> unwanted(large);
  auto sending = r.comm.send(unwanted, r.next, 1);
  sending.start();
  {
    auto claim = r.comm.probe(r.previous, 1, onward::probe_mode::claim);
    co_await claim;
    co_await onward::barrier(r.comm);
    sending.cancel();
    char behind_the_retraction = 0;
    co_await onward::when_all(r.comm.send('x', r.next, 2),
                              r.comm.receive(behind_the_retraction, r.previous, 2));
  }
  const auto outcome = co_await onward::as_result(sending);
  EXPECT_EQ(outcome.code(), onward::errc::cancelled);
}

TASK_TEST(messages, calls_that_never_poll_do_not_keep_the_helper_away) {
  if (std::getenv("ONWARD_BACKGROUND_PROGRESS") != nullptr) co_return;
  std::vector<char> data(large);
  std::vector<char> got(large);
  auto both = onward::when_all(r.comm.send(data, r.next), r.comm.receive(got, r.previous));
  both.start();
  for (int calls = 0; calls < 30'000 && !both.done(); ++calls) {
    onward::timer(onward::timer::clock::now()).cancel();
    std::this_thread::sleep_for(1ms);
  }
  EXPECT_TRUE(both.done());
}

onward::task<int> at_once(int value) { co_return value; }

TASK_TEST(messages, a_million_awaits_keep_the_stack_flat) {
  long sum = 0;
  for (int i = 0; i < 1'000'000; ++i) {
    int got = 0;
    const int value = co_await at_once(i % 3);
    co_await r.comm.send(value, r.rank);
    co_await r.comm.receive(got);
    sum += got;
  }
  EXPECT_EQ(sum, 999'999);
}

}  // namespace
