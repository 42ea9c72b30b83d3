#include <stdexcept>

#include "ranks.hpp"

namespace {

onward::task<> add_message(onward::communicator comm, int tag, long& sum) {
  int value = 0;
  co_await comm.receive(value, onward::any_source, tag);
  sum += value;
}

TASK_TEST(scope, join_waits_for_every_task) {
  constexpr int count = 5000;
  long sum = 0;
  onward::scope tasks;
  for (int tag = 0; tag < count; ++tag) tasks.spawn(add_message(r.comm, tag, sum));
  for (int tag = count; tag-- > 0;) tasks.spawn(r.comm.send(tag + 1, r.next, tag));
  co_await tasks.join();
  EXPECT_EQ(sum, long{count} * (count + 1) / 2);
}

onward::task<> throw_at_once() {
  throw std::range_error("on purpose");
  co_return;
}

TASK_TEST(scope, a_failure_cancels_the_rest_and_the_scope_is_usable_again) {
  long sum = 0;
  onward::scope tasks;
  tasks.spawn(add_message(r.comm, 0, sum));
  tasks.spawn(throw_at_once());
  tasks.spawn(add_message(r.comm, 0, sum));
  bool caught = false;
  try {
    co_await tasks.join();
  } catch (const std::range_error&) {
    caught = true;
  }
  EXPECT_TRUE(caught);
  tasks.spawn(add_message(r.comm, 0, sum));
  tasks.spawn(r.comm.send(5, r.rank));
  co_await tasks.join();
  EXPECT_EQ(sum, 5);
}

TASK_TEST(scope, a_deadline_on_join_cancels_the_tasks) {
  long sum = 0;
  onward::scope tasks;
  tasks.spawn(add_message(r.comm, 0, sum));
  const auto outcome = co_await onward::as_result(onward::with_timeout(tasks.join(), 1ms));
  EXPECT_EQ(outcome.code(), onward::errc::timed_out);
  co_await r.comm.send(5, r.rank);
  co_await add_message(r.comm, 0, sum);
  EXPECT_EQ(sum, 5);
}

TASK_TEST(scope, a_join_that_is_cancelled_before_its_start_still_ends_the_tasks) {
  long sum = 0;
  onward::scope tasks;
  tasks.spawn(add_message(r.comm, 0, sum));
  auto joining = tasks.join();
  joining.cancel();
  const auto outcome = co_await onward::as_result(joining);
  EXPECT_EQ(outcome.code(), onward::errc::cancelled);
  co_await r.comm.send(5, r.rank);
  co_await r.comm.send(6, r.rank);
  int got = 0;
  co_await r.comm.receive(got);
  EXPECT_EQ(got, 5);
}

onward::task<> leave_early(ring r, long& sum) {
  const std::vector<char> unwanted(large);
  onward::scope tasks;
  tasks.spawn(add_message(r.comm, 1, sum));
  tasks.spawn(r.comm.send(unwanted, r.next, 2));
  co_await onward::sleep_for(1ms);
}

TASK_TEST(scope, an_early_return_takes_back_what_is_pending) {
  long sum = 0;
  co_await leave_early(r, sum);
  co_await onward::barrier(r.comm);
  EXPECT_FALSE(r.comm.probe(onward::any_source, 2).try_now());
  co_await r.comm.send(3, r.next, 1);
  co_await add_message(r.comm, 1, sum);
  EXPECT_EQ(sum, 3);
}

}  // namespace
