#include <filesystem>

#include "ranks.hpp"

namespace {

TASK_TEST(groups, the_null_peer_moves_nothing) {
  const int left = r.rank == 0 ? onward::null_peer : r.previous;
  const int right = r.next == 0 ? onward::null_peer : r.next;
  int halo = -7;
  const auto [sent, got] =
      co_await onward::when_all(r.comm.send(r.rank, right), r.comm.receive(halo, left));
  EXPECT_EQ(got.source, left);
  EXPECT_EQ(got.size, r.rank == 0 ? 0 : sizeof halo);
  EXPECT_EQ(halo, r.rank == 0 ? -7 : left);

  std::vector<int> any(3);
  co_await r.comm.receive(onward::resized(any), onward::null_peer);
  EXPECT_TRUE(any.empty());
}

TASK_TEST(groups, each_gets_what_the_other_gives) {
  if (r.comm.size() == 1) co_return;
  const bool alone = r.rank == 0;
  const onward::communicator own = co_await onward::split(r.comm, alone ? 0 : 1);
  const onward::communicator both =
      this_job().make_intercommunicator(own, 0, r.comm, alone ? 1 : 0);
  EXPECT_TRUE(both.is_inter());

  const std::vector<int> theirs = co_await onward::allgather(both, r.rank);
  EXPECT_EQ(std::ssize(theirs), both.remote_group().size());
  EXPECT_EQ(theirs.back(), alone ? r.comm.size() - 1 : 0);
  int word = r.rank == 1 ? 42 : 0;
  const int root = r.rank == 1 ? onward::this_root : onward::null_peer;
  co_await onward::broadcast(both, word, alone ? 0 : root);
  EXPECT_EQ(word, r.rank <= 1 ? 42 : 0);
  EXPECT_THROW((void)onward::inclusive_scan(both, word, word, std::plus()), onward::error);

  const onward::communicator merged = co_await onward::merge(both, alone);
  EXPECT_EQ(merged.rank(), r.previous);
}

TASK_TEST(groups, a_spawned_job_answers) {
  const std::vector<onward::program> workers{
      {.command = std::filesystem::read_symlink("/proc/self/exe"), .count = 2}};
  const onward::communicator children = this_job().spawn(r.comm, 0, workers);
  EXPECT_EQ(co_await onward::allreduce(children, 1, std::plus()), 20);
}

}  // namespace
