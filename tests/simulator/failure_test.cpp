// Ranks die and links break, in the middle of collectives and again while the survivors recover.

#include <algorithm>
#include <array>
#include <deque>
#include <string>

#include <onward/recovery.hpp>

#include "observe/counters.hpp"
#include "simulator/failure_trial.hpp"
#include "simulator/seeds.hpp"
#include "simulator/trial.hpp"

namespace onward::simulator {
namespace {

planned_call random_call(dice& choose) {
  return {static_cast<call_kind>(choose.below(static_cast<int>(call_kind::count))),
          choose.below(64), choose.one_of<std::size_t>({1, 1, 1, 40, 40, 300, 300, 9000})};
}

/// The low bits of the seed give every combination of a board, a transport and a kind of fault.
TEST(failure, a_death_or_a_cut_at_every_step_of_every_collective) {
  for_each_seed(8, [](std::uint64_t seed) {
    const bool kills = (seed & 4U) == 0;
    for (int kind = 0; kind != static_cast<int>(call_kind::count); ++kind) {
      dice choose(seed * 100 + kind);
      const failure_setup setup{choose.between(3, 6), (seed & 1U) != 0, (seed & 2U) != 0};
      const std::vector<planned_call> plan{{static_cast<call_kind>(kind), choose.below(setup.ranks),
                                            choose.one_of<std::size_t>({2, 20})}};
      failure_trial healthy(seed, setup, plan);
      const int steps = healthy.run({});
      ASSERT_EQ(healthy.failed_calls, 0);
      int failed_calls = 0;
      for (int step = 0; step < steps && !testing::Test::HasFailure(); step += SIMULATOR_THINNING) {
        SCOPED_TRACE("kind " + std::to_string(kind) + ", step " + std::to_string(step));
        const int victim = (kind + step) % setup.ranks;
        failure_trial struck(seed, setup, plan);
        struck.run({{step, victim, kills ? victim : (victim + 1) % setup.ranks}});
        failed_calls += struck.failed_calls;
      }
      // In shared memory a rank may have done its whole part before the first step.
      const bool must_hit =
          kills && !setup.on_board && !setup.messages_in_memory && SIMULATOR_THINNING == 1;
      EXPECT_TRUE(failed_calls != 0 || !must_hit) << "no fault hit kind " << kind;
    }
  });
}

TEST(failure, survivors_agree_although_more_ranks_fail_while_they_recover) {
  for (auto& value : detail::counter_values) value = 0;
  int failed_blocking_calls = 0;
  int sends_at_once = 0;
  for_each_seed(3000, [&](std::uint64_t seed) {
    dice choose(~seed);
    const int ranks = choose.between(2, 10);
    std::vector<planned_call> plan(choose.between(1, 7));
    for (planned_call& call : plan) call = random_call(choose);
    std::vector<fault> faults(choose.between(1, 4));
    const bool cuts = choose.percent(35);
    int step = choose.below(choose.one_of({10, 60, 300}));
    for (fault& each : faults) {
      // The first ranks coordinate, so theirs are the deaths that agreement must be careful of.
      const int rank = choose.below(choose.percent(50) ? std::min(ranks, 3) : ranks);
      each = {step, rank, cuts ? choose.below(ranks) : rank};
      step += choose.below(choose.one_of({5, 40}));
    }
    failure_trial t(seed, {ranks, choose.percent(40), choose.percent(50)}, plan);
    t.run(faults);
    failed_blocking_calls += t.failed_blocking_calls;
    sends_at_once += t.sends_at_once;
  });

  // The trials must have taken the paths that real jobs take.
  if (from_environment("SIMULATOR_SEED", 0) != 0 || HasFailure()) return;
  EXPECT_GT(failed_blocking_calls, 0);
  EXPECT_GT(sends_at_once, 0);
  using enum detail::counter;
  for (const auto path : {baton_frames, shuttle_bodies, ring_bodies, board_collectives}) {
    const auto index = static_cast<std::size_t>(path);
    EXPECT_GT(detail::counter_values[index], 0U) << "counter " << index;
  }
}

TEST(failure, a_reduction_that_throws_gives_no_rank_a_wrong_result) {
  int failed_calls = 0;
  for_each_seed(1000, [&](std::uint64_t seed) {
    dice choose(~seed);
    const int ranks = choose.between(2, 10);
    std::vector<planned_call> plan{random_call(choose), {call_kind::alltoall, 0, 3}};
    plan[0].kind =
        choose.one_of({call_kind::reduce, call_kind::allreduce, call_kind::inclusive_scan,
                       call_kind::exclusive_scan, call_kind::reduce_scatter});
    failure_trial t(seed, {ranks, choose.percent(50), choose.percent(50)}, plan);
    t.thrower = choose.below(ranks);
    t.run({});
    EXPECT_LE(t.failed_calls, ranks) << "the communicator must still work afterwards";
    failed_calls += t.failed_calls;
  });
  EXPECT_GT(failed_calls, 0);
}

TEST(failure, touches_only_the_communicators_that_hold_the_dead) {
  for_each_seed(200, [](std::uint64_t seed) {
    dice choose(seed);
    fake_fabric wires(seed, fake_options::random(choose));
    cluster job(5, wires, seed);
    std::array<communicator, 5> parts;
    std::deque<routine> calls;
    for (int rank = 0; rank != 5; ++rank) {
      calls.emplace_back(split(job.world(rank), rank < 3 ? 0 : 1, 0, parts[rank])).start();
    }
    job.settle();
    int apart = 0;
    int anywhere = 0;
    receive_operation on_part = parts[0].receive(apart);
    receive_operation on_world = job.world(0).receive(anywhere);
    on_part.start();
    on_world.start();
    job.freeze(4);
    wires.kill(4);
    job.find_dead(3, 4);
    job.settle();
    EXPECT_EQ(on_world.error_code(), errc::peer_failed);
    EXPECT_FALSE(on_part.done());
    EXPECT_EQ(failed_ranks(job.world(0)), std::vector{4});
    EXPECT_EQ(failed_ranks(parts[0]), std::vector<int>{});

    EXPECT_EQ(acknowledge_failures(job.world(0)), 1);
    receive_operation again = job.world(0).receive(anywhere);
    const int value = 7;
    std::array sends{parts[1].send(value, 0), job.world(3).send(value, 0)};
    std::array sums{0, 1, 2};
    again.start();
    for (send_operation& send : sends) send.start();
    for (int rank = 0; rank != 3; ++rank) {
      calls.emplace_back(allreduce(parts[rank], sums[rank], sums[rank], std::plus())).start();
    }
    job.settle();
    EXPECT_EQ(apart + anywhere, 2 * value);
    EXPECT_EQ(sums, (std::array{3, 3, 3}));
  });
}

TEST(failure, a_revocation_ends_every_wait_although_its_sender_dies) {
  for_each_seed(400, [](std::uint64_t seed) {
    dice choose(seed);
    const int ranks = choose.between(3, 12);
    fake_fabric wires(seed, fake_options::random(choose));
    cluster job(ranks, wires, seed, random_limits(choose));
    const std::vector<char> large(5000);
    std::deque<send_operation> sends;
    std::deque<receive_operation> receives;
    for (int rank = 1; rank != ranks; ++rank) {
      const int next = rank % (ranks - 1) + 1;
      sends.emplace_back(job.world(rank).send(large, next, 1, completion::matched)).start();
      receives.emplace_back(job.world(rank).receive(mutable_buffer{}, next, 2)).start();
    }
    revoke(job.world(0));
    const auto heard = [&] {
      return std::ranges::any_of(receives, [](const operation& op) { return op.done(); });
    };
    while (!heard() && job.step()) {
    }
    job.freeze(0);
    wires.kill(0);
    job.find_dead(ranks - 1, 0);
    job.settle();
    for (const operation& op : sends) EXPECT_EQ(op.error_code(), errc::revoked);
    for (const operation& op : receives) EXPECT_EQ(op.error_code(), errc::revoked);
  });
}

}  // namespace
}  // namespace onward::simulator
