// Collectives in shared memory, on ranks that sleep until they are woken; and how they are placed.

#include <algorithm>
#include <set>

#include "collectives/board.hpp"
#include "collectives/placement.hpp"
#include "observe/counters.hpp"
#include "observe/thresholds.hpp"
#include "simulator/board_trial.hpp"
#include "simulator/seeds.hpp"

namespace onward::simulator {
namespace {

void keep_on_board(board_step& step, int ranks) {
  const std::size_t in_part = detail::board::max_part(ranks) / sizeof(double) - 1;
  const bool is_scan = step.kind == board_step::scan;
  if (is_scan && ranks > detail::threshold::scan_on_board_ranks) step.kind = board_step::barrier;
  if (is_scan || step.kind == board_step::reduce_scatter) {
    step.count = std::min<std::size_t>(step.count, 200);
  } else if (step.kind == board_step::scatter || step.kind == board_step::uneven_alltoall ||
             (step.kind == board_step::alltoall && ranks > 2)) {
    step.count = std::min(step.count, in_part);
  }
}

/// Long runs of one kind, so that ranks which only write run out of room.
void start_random_steps(board_trial& t, dice& choose, bool only_on_board = false) {
  const int ranks = t.job.size();
  for (int run = 0; run < 5; ++run) {
    board_step step{static_cast<board_step::kind_t>(choose.below(board_step::kinds)),
                    choose.below(ranks), choose.one_of<std::size_t>({1, 15, 16, 9000})};
    const int repeats = step.count > 16 ? 1 : choose.one_of({1, 5, ranks > 8 ? 5 : 34});
    if (step.count > 16 && step.kind >= board_step::reduce_scatter) step.count /= ranks;
    if (only_on_board) keep_on_board(step, ranks);
    for (int i = 0; i < repeats; ++i) t.start_everywhere(step);
  }
}

TEST(board, needs_no_message_and_loses_no_wake_up) {
  for_each_seed(32, [](std::uint64_t seed) {
    dice choose(seed);
    board_trial t(seed, 2 + static_cast<int>(seed % 32));
    t.warm_up();
    ASSERT_EQ(t.wires.blocks.size(), 1U);
    // After every turn a rank sleeps, and neither a frame nor time wakes it.
    t.job.application = [&](int rank) {
      t.job.freeze(rank);
      return false;
    };
    t.wires.on_wake = [&](int rank) { t.job.thaw(rank); };
    start_random_steps(t, choose, true);
    t.finish();
  });
}

TEST(board, two_ranks_sum_long_arrays_in_halves) {
  for_each_seed(4, [](std::uint64_t seed) {
    dice choose(seed);
    board_trial t(seed, 2);
    t.warm_up();
    // Around the least size for halves; last pieces with an empty, a tiny and an uneven half.
    for (const std::size_t count : {8191, 8192, 16385, 16386, 40001}) {
      t.start_everywhere({board_step::allreduce, 0, count});
      start_random_steps(t, choose);
    }
    t.finish();
  });
}

TEST(board, is_set_up_amid_collectives_in_flight_and_released_once) {
  for_each_seed(12, [](std::uint64_t seed) {
    dice choose(seed);
    board_trial t(seed, choose.between(2, 7));
    for (int i = 0; i < 2; ++i) start_random_steps(t, choose);
    t.finish();
    ASSERT_EQ(t.wires.blocks.size(), 1U);
    for (int rank = 0; rank < t.job.size(); ++rank) {
      EXPECT_TRUE(t.wires.blocks[0]);
      detail::state_of(t.job.world(rank)).collectives.reset();
    }
    EXPECT_FALSE(t.wires.blocks[0]);
  });
}

TEST(board, refused_by_one_rank_is_used_by_none) {
  for_each_seed(5, [](std::uint64_t seed) {
    dice choose(seed);
    board_trial t(seed, 5);
    t.wires.refusing_rank = static_cast<int>(seed % 5);
    for (int i = 0; i < 2; ++i) start_random_steps(t, choose);
    t.finish();
    EXPECT_EQ(t.wires.blocks.size(), seed % 5 == 0 ? 0U : 1U);
    for (const detail::unique_fd& block : t.wires.blocks) EXPECT_FALSE(block);
  });
}

TEST(board, calls_that_disagree_never_meet) {
  constexpr std::pair<board_step, board_step> disagreements[] = {
      {{board_step::allreduce, 0, 1}, {board_step::allreduce, 0, 2}},
      {{board_step::allreduce, 0, 1}, {board_step::allgather, 0, 1}},
      {{board_step::barrier, 0, 0}, {board_step::allreduce, 0, 1}},
      {{board_step::broadcast, 0, 1}, {board_step::broadcast, 0, 2}},
      {{board_step::broadcast, 0, 1}, {board_step::broadcast, 1, 1}},
  };
  for (const bool on_board : {false, true}) {
    for (const auto& [most, last] : disagreements) {
      for (const int ranks : {4, 20}) {
        board_trial t(1, ranks);
        if (on_board) t.warm_up();
        for (int rank = 0; rank < ranks; ++rank) t.start(rank, rank == 3 ? last : most);
        t.job.settle();
        EXPECT_FALSE(t.done(3)) << on_board << ", kinds " << most.kind << " and " << last.kind;
      }
    }
  }
}

TEST(board, a_tree_of_three_levels_keeps_the_bits_of_a_sum) {
  board_trial t(1, 137);
  t.warm_up();
  for (const std::size_t count : {1, 255, 256})
    t.start_everywhere({board_step::allreduce, 0, count});
  t.finish();
}

TEST(board, blocks_that_do_not_fit_follow_by_messages) {
  for_each_seed(6, [](std::uint64_t seed) {
    const int ranks = 2 + static_cast<int>(seed % 6);
    const std::size_t most = detail::board::max_part(ranks) / sizeof(double) - 1;
    board_trial t(seed, ranks);
    t.warm_up();
    for (const std::size_t count : {most, most + 1}) {
      t.start_everywhere({board_step::uneven_alltoall, 0, count});
      t.start_everywhere({board_step::scatter, 1, count});
    }
    t.finish();
  });
}

TEST(board, is_free_for_the_next_collective_while_long_blocks_go_by_messages) {
  board_trial t(1, 3);
  t.warm_up();
  for (const int rank : {0, 1}) {
    t.start(rank, {board_step::scatter, 0, 100'000});
    t.start(rank, {board_step::broadcast, 0, 1});
  }
  t.job.settle();
  EXPECT_FALSE(t.done(0));
  EXPECT_TRUE(t.done(1));
  t.start(2, {board_step::scatter, 0, 100'000});
  t.start(2, {board_step::broadcast, 0, 1});
  t.finish();
}

TEST(placement, boards_on_any_hosts_give_the_same_results) {
  for_each_seed(60, [](std::uint64_t seed) {
    dice choose(seed);
    const int ranks = 3 + static_cast<int>(seed % 30);
    board_trial t(seed, ranks, choose.between(2, std::min(ranks - 1, 7)));
    if (choose.percent(50)) t.shuffle_ranks(choose);
    t.warm_up();
    ASSERT_FALSE(t.wires.blocks.empty());
    for (const auto kind : {board_step::allreduce, board_step::broadcast, board_step::allgather}) {
      t.start_everywhere({kind, choose.below(ranks), 20});
    }
    start_random_steps(t, choose);
    t.finish();
  });
}

TEST(placement, only_leaders_send_messages) {
  const auto sent = [] {
    using enum detail::counter;
    return detail::counter_values[static_cast<std::size_t>(eager_sends)] +
           detail::counter_values[static_cast<std::size_t>(rendezvous_sends)];
  };
  // Hosts of five ranks are no subtrees of the bracketing.
  board_trial t(1, 20, 4);
  t.warm_up();
  for (const auto kind :
       {board_step::barrier, board_step::broadcast, board_step::allreduce, board_step::allgather}) {
    const std::uint64_t before = sent();
    t.start_everywhere({kind, 7, 3});
    t.finish();
    EXPECT_EQ(sent() - before, kind == board_step::broadcast ? 3U : 8U) << "kind " << kind;
  }
}

TEST(placement, does_not_change_the_bits_of_a_sum) {
  for_each_seed(30, [](std::uint64_t seed) {
    dice choose(seed);
    const int ranks = 4 + static_cast<int>(seed % 30);
    board_trial t(seed, ranks, choose.between(2, 4));
    for (const std::size_t count : {20, 4100}) {
      t.start_everywhere({board_step::allreduce, 0, count});
      t.start_everywhere({board_step::reduce, choose.below(ranks), count});
    }
    t.finish();
  });
}

TEST(placement, trees_reach_every_rank_and_cross_to_each_host_once) {
  for_each_seed(200, [](std::uint64_t seed) {
    dice choose(seed);
    std::vector<int> host_of;
    std::vector<int> members;
    const int hosts = choose.between(1, 9);
    for (int rank = 0; rank < 40; ++rank) {
      host_of.push_back(choose.below(hosts));
      members.push_back(rank);
    }
    const detail::job_map map{.size = 40, .host_of = host_of};
    const detail::directory peers(map);
    choose.shuffle(members);
    members.resize(choose.between(1, 40));
    const int root = choose.below(static_cast<int>(members.size()));
    const auto shape = choose.one_of({detail::tree_shape::binomial, detail::tree_shape::binary});

    std::set<int> reached;
    std::set<int> hosts_entered;
    for (std::vector<std::pair<int, int>> open{{detail::nobody, root}}; !open.empty();) {
      const auto [parent, rank] = open.back();
      open.pop_back();
      const detail::tree_links links =
          detail::placement(peers, process_group(members), rank).tree(root, shape);
      ASSERT_EQ(links.parent, parent);
      ASSERT_TRUE(reached.insert(rank).second);
      const int host = map.host_of[members[rank]];
      if (rank == root || host != map.host_of[members[parent]]) {
        EXPECT_TRUE(hosts_entered.insert(host).second);
      }
      for (const int child : links.children) open.emplace_back(rank, child);
    }
    EXPECT_EQ(reached.size(), members.size());
  });
}

}  // namespace
}  // namespace onward::simulator
