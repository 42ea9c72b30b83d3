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

TASK_TEST(groups, a_claim_from_the_null_peer_can_be_received) {
  auto claim = r.comm.probe(onward::null_peer, 3, onward::probe_mode::claim);
  co_await claim;
  int halo = -7;
  onward::receive_operation collect(claim.take(), onward::buffer(halo));
  const onward::status got = co_await collect;
  EXPECT_EQ(got.source, onward::null_peer);
  EXPECT_EQ(got.size, 0);
  EXPECT_EQ(halo, -7);
}

TEST(groups, a_partitioned_transfer_says_which_argument_is_wrong) {
  const auto refusal = [](int from, int tag) -> std::string {
    try {
      const onward::partitioned_receive made(this_job().self(), {}, 0, from, tag);
    } catch (const onward::error& failure) {
      return failure.what();
    }
    return {};
  };
  EXPECT_EQ(refusal(onward::null_peer, 0),
            "partitioned transfer: there is no rank -2 in this communicator; use one from 0 to 0");
  EXPECT_EQ(refusal(0, onward::any_tag),
            "partitioned transfer: the tag is -1; use one that is not negative");
}

TASK_TEST(groups, the_longest_patience_waits_for_the_accept) {
  if (r.comm.size() == 1) co_return;
  onward::job& job = this_job();
  std::string port;
  if (r.rank == 0) {
    port = job.open_port();
    co_await r.comm.send(port, 1);
    co_await onward::sleep_for(20ms);
    EXPECT_EQ(job.accept(job.self(), 0, port).peer_count(), 1);
    job.close_port(port);
  } else if (r.rank == 1) {
    co_await r.comm.receive(onward::resized(port), 0);
    EXPECT_EQ(job.connect(job.self(), 0, port, std::chrono::milliseconds::max()).peer_count(), 1);
  }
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
