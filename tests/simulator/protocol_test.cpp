// The protocol against the model of matching, and against the faults that it exists to prevent.

#include <deque>

#include "simulator/seeds.hpp"
#include "simulator/trial.hpp"

namespace onward::simulator {
namespace {

int some_ranks(std::uint64_t seed) { return 1 + static_cast<int>(seed % 6); }

TEST(protocol, a_correct_program_finishes_whatever_the_buffering) {
  for_each_seed(1000, [](std::uint64_t seed) {
    trial t = trial::random(seed, {.ranks = some_ranks(seed),
                                   .large_size = 1500,
                                   .wildcard_chance = 0,
                                   .cancel_chance = 0,
                                   .collective_chance = 10});
    EXPECT_EQ(t.run(), "") << t.code.listing();
    EXPECT_TRUE(t.finished()) << t.code.listing();
  });
}

TEST(protocol, wildcards_probes_and_cancels_follow_the_model) {
  for_each_seed(2000, [](std::uint64_t seed) {
    trial t = trial::random(seed, {.ranks = some_ranks(seed),
                                   .large_size = 1500,
                                   .wildcard_chance = seed % 2 == 0 ? 10 : 60,
                                   .cancel_chance = seed % 5 < 2 ? 0 : 15});
    EXPECT_EQ(t.run(), "") << t.code.listing();
  });
}

TEST(protocol, the_freeze_rule_catches_a_transport_that_lies_about_commitment) {
  int caught = 0;
  for (std::uint64_t seed = 1; seed <= 100; ++seed) {
    trial t = trial::random(seed, {}, true);
    caught += t.run().find("early completion") != std::string::npos ? 1 : 0;
  }
  EXPECT_GE(caught, 10);
}

TEST(protocol, the_model_rejects_a_message_that_overtakes) {
  const instruction send{action::send, 0, 1, 5, 16};
  const instruction receive{action::receive, 0, 0, 5, 16};
  const instruction wait{.what = action::wait_all, .targets = {0, 1}};
  trial t(1, {{{0, 1}}, {{send, send, wait}, {receive, receive, wait}}}, {}, {});
  ASSERT_EQ(t.run(), "");
  history forged = t.process.so_far();
  std::swap(forged.outcomes[1][0].memory, forged.outcomes[1][1].memory);
  EXPECT_EQ(check_matching(t.code, forged).size(), 2U);
}

/// A cluster and its operations, for tests that drive it by hand.
struct bench {
  bench(int ranks, std::uint64_t seed, const detail::protocol_limits& limits)
      : choose(seed), wires(seed, fake_options::random(choose)), job(ranks, wires, seed, limits) {}
  ~bench() {
    std::vector<operation*> all;
    all.reserve(sends.size() + receives.size());
    for (operation& op : sends) all.push_back(&op);
    for (operation& op : receives) all.push_back(&op);
    job.abandon(all);
    EXPECT_EQ(job.complaints(), std::vector<std::string>{});
  }

  send_operation& send(int from, int to, int tag, std::size_t size,
                       completion level = completion::committed) {
    sends.emplace_back(job.world(from).send({source.data(), size}, to, tag, level)).start();
    return sends.back();
  }
  receive_operation& receive(int at, int from, int tag) {
    receives.emplace_back(job.world(at).receive({sink.data(), sink.size()}, from, tag)).start();
    return receives.back();
  }

  static constexpr std::size_t large = 5000;
  dice choose;
  fake_fabric wires;
  cluster job;
  std::vector<char> source = std::vector<char>(large);
  std::vector<char> sink = std::vector<char>(large);
  std::deque<send_operation> sends;
  std::deque<receive_operation> receives;
};

TEST(protocol, a_matched_transfer_needs_no_room_that_unmatched_ones_hold) {
  for_each_seed(30, [](std::uint64_t seed) {
    bench b(2, seed, {.eager_memory = 2000});
    const send_operation& first = b.send(0, 1, 0, bench::large);
    for (int i = 0; i < 300; ++i) b.send(0, 1, 1, i % 2 == 0 ? 8 : bench::large);
    const receive_operation& wanted = b.receive(1, 0, 0);
    b.job.settle();
    EXPECT_TRUE(first.done() && wanted.done());
  });
}

TEST(protocol, a_flooded_receiver_holds_no_more_data_than_its_budget) {
  for_each_seed(10, [](std::uint64_t seed) {
    constexpr std::size_t budget = 40'000;
    bench b(8, seed, {.eager_memory = budget});
    for (int i = 0; i < 7 * 200; ++i) b.send(1 + i % 7, 0, 0, 64);
    b.job.settle();
    std::size_t held = 0;
    for (const detail::arrival& message : b.job.engine(0).messages().unmatched().in_order()) {
      held += message.eager ? detail::credit_cost(message.size) : 0;
    }
    EXPECT_LE(held, budget);
    EXPECT_GT(held, budget / 2);
  });
}

TEST(protocol, credit_comes_back_however_a_message_ends) {
  for_each_seed(30, [](std::uint64_t seed) {
    bench b(2, seed, {.eager_memory = 4000});
    for (int i = 0; i < 200; ++i) {
      const completion level =
          b.choose.one_of({completion::committed, completion::delivered, completion::matched});
      send_operation& sent = b.send(0, 1, 0, b.choose.below(64U), level);
      if (b.choose.percent(50)) b.job.settle();
      if (b.choose.percent(40)) sent.cancel();
      b.job.settle();
      if (!sent.failed()) b.receive(1, 0, 0);
      b.job.settle();
    }
    const send_operation& unwanted = b.send(0, 1, 0, 64);
    b.job.settle();
    EXPECT_TRUE(unwanted.done());
  });
}

TEST(protocol, a_delivered_send_waits_for_the_peers_runtime_but_not_for_a_receive) {
  for_each_seed(20, [](std::uint64_t seed) {
    bench b(2, seed, {});
    b.job.freeze(1);
    const send_operation& sent = b.send(0, 1, 0, 8, completion::delivered);
    b.job.settle();
    EXPECT_FALSE(sent.done());
    b.job.thaw(1);
    b.job.settle();
    EXPECT_TRUE(sent.done());
  });
}

TEST(protocol, every_waiter_learns_of_a_rank_killed_at_any_step) {
  for_each_seed(400, [](std::uint64_t seed) {
    bench b(3, seed, {.eager_memory = 2000});
    std::vector<const operation*> survivors;
    for (int tag = 0; tag < 6; ++tag) {
      const std::size_t size = b.choose.one_of<std::size_t>({0, 40, bench::large});
      const completion level =
          b.choose.one_of({completion::committed, completion::delivered, completion::matched});
      survivors.push_back(&b.send(0, 2, tag, size, level));
      b.receive(2, 0, tag);
      b.send(2, 1, tag, size, level);
      survivors.push_back(&b.receive(1, tag % 2 == 0 ? 2 : any_source, tag));
    }
    for (int steps = b.choose.below(60); steps != 0; --steps) b.job.step();
    b.job.freeze(2);
    b.wires.kill(2);
    b.job.find_dead(1, 2);
    b.job.settle();
    for (const operation* op : survivors) {
      ASSERT_TRUE(op->done());
      if (!op->failed()) continue;
      EXPECT_EQ(op->error_code(), errc::peer_failed);
      EXPECT_NE(std::string(op->error().what()).find("rank 2"), std::string::npos);
    }
  });
}

}  // namespace
}  // namespace onward::simulator
