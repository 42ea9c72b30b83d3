#include <numeric>
#include <thread>

#include "ranks.hpp"

namespace {

TASK_TEST(collectives, several_are_in_flight_at_once) {
  const int size = r.comm.size();
  std::vector<double> values{1.0, static_cast<double>(r.rank)};
  int announced = r.rank == size - 1 ? 42 : 0;
  int prefix = 0;
  const int one = 1;
  const auto [sum, all, ignored, also, too] = co_await onward::when_all(
      onward::allreduce(r.comm, r.rank, std::plus()), onward::allgather(r.comm, r.rank * 2),
      onward::allreduce(r.comm, values, values, std::ranges::max),
      onward::broadcast(r.comm, announced, size - 1),
      onward::inclusive_scan(r.comm, one, prefix, std::plus<int>()));
  EXPECT_EQ(sum, size * (size - 1) / 2);
  EXPECT_EQ(all.back(), 2 * (size - 1));
  EXPECT_EQ(values, (std::vector<double>{1, size - 1.0}));
  EXPECT_EQ(announced, 42);
  EXPECT_EQ(prefix, r.rank + 1);
}

TASK_TEST(collectives, a_lambda_reduces_in_rank_order_on_this_thread) {
  const auto here = std::this_thread::get_id();
  const auto append = [here](long left, long right) {
    EXPECT_EQ(std::this_thread::get_id(), here);
    return std::stol(std::to_string(left) + std::to_string(right));
  };
  auto digits = onward::allreduce(r.comm, r.rank + 1L, append);
  digits.start();
  std::this_thread::sleep_for(30ms);  // The progress thread takes over.
  const long result = co_await digits;
  EXPECT_EQ(std::to_string(result), std::string("123456789").substr(0, r.comm.size()));
}

TASK_TEST(collectives, blocks_may_differ_in_size) {
  const std::string mine(r.rank + 1, 'a' + r.rank);
  std::vector<std::string> all(r.comm.size());
  for (int rank = 0; rank < r.comm.size(); ++rank) all[rank].resize(rank + 1);
  co_await onward::gather(r.comm, mine, all, 0);
  std::string back(mine.size(), ' ');
  co_await onward::scatter(r.comm, all, back, 0);
  EXPECT_EQ(back, mine);
  co_await onward::allgather(r.comm, mine, all);
  EXPECT_EQ(all[r.previous], std::string(r.previous + 1, 'a' + r.previous));
}

TASK_TEST(collectives, equal_blocks_go_round) {
  std::vector<int> all(r.comm.size());
  std::iota(all.begin(), all.end(), 0);
  int mine = -1;
  co_await onward::reduce_scatter(r.comm, all, mine, std::plus());
  EXPECT_EQ(mine, r.rank * r.comm.size());
  co_await onward::gather(r.comm, r.rank, all, 0);
  co_await onward::scatter(r.comm, all, mine, 0);
  EXPECT_EQ(mine, r.rank);
  int before = -1;
  co_await onward::exclusive_scan(r.comm, r.rank, before, std::ranges::max);
  EXPECT_EQ(before, r.rank - 1);
  co_await onward::reduce(r.comm, r.rank, mine, std::ranges::max, 0);
  EXPECT_EQ(mine, r.rank == 0 ? r.comm.size() - 1 : r.rank);
}

TASK_TEST(collectives, split_gives_a_communicator) {
  const onward::communicator half = co_await onward::split(r.comm, r.rank % 2);
  EXPECT_EQ(half.rank(), r.rank / 2);
  const int count = co_await onward::allreduce(half, 1, std::plus());
  EXPECT_EQ(count, (r.comm.size() + 1 - r.rank % 2) / 2);
}

TASK_TEST(collectives, a_window_takes_typed_data) {
  onward::window window;
  EXPECT_THROW(static_cast<void>(window.fence()), onward::error);
  co_await window.allocate(r.comm, sizeof(int));
  const onward::remote_buffer cell{r.next, 0, sizeof(int)};
  co_await window.put(onward::buffer(r.rank), cell);
  co_await window.fence();
  int got = -1;
  co_await window.get(onward::buffer(got), cell);
  EXPECT_EQ(got, r.rank);
  co_await window.close();
}

TASK_TEST(collectives, a_window_keeps_the_communicator_that_it_opens_on) {
  onward::window window;
  onward::communicator passing = r.comm;
  auto opening = window.allocate(passing, sizeof(int));
  passing = {};
  co_await opening;
  co_await window.put(onward::buffer(r.rank), {r.next, 0, sizeof(int)});
  co_await window.fence();
  int got = -1;
  co_await window.get(onward::buffer(got), {r.rank, 0, sizeof(int)});
  EXPECT_EQ(got, r.previous);
  co_await window.close();
}

}  // namespace
