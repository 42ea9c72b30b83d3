// Collectives in shared memory, on ranks that sleep until they are woken; and how they are placed.

#include <algorithm>
#include <cmath>
#include <deque>
#include <set>

#include <onward/collectives.hpp>

#include "collectives/board.hpp"
#include "collectives/placement.hpp"
#include "simulator/cluster.hpp"
#include "simulator/seeds.hpp"
#include "simulator/sharing_fabric.hpp"

namespace onward::simulator {
namespace {

/// One collective on doubles, for which every rank's result is known.
struct board_step {
  enum kind_t { barrier, broadcast, reduce, allreduce, gather, allgather, alltoall } kind;
  int root;
  std::size_t count;
};

class board_trial {
 public:
  board_trial(std::uint64_t seed, int ranks, int hosts = 1)
      : wires(seed), job(ranks, wires, seed, {}, hosts), ranks_(ranks), calls_(ranks) {}
  ~board_trial() {
    std::vector<operation*> pending;
    for (auto& calls : calls_) {
      for (call& c : calls) {
        if (!c.work->done()) pending.push_back(&*c.work);
      }
    }
    wires.on_wake = [](int /*rank*/) {};
    if (!pending.empty()) job.abandon(pending);
  }

  void start(int rank, const board_step& step) {
    call& c = calls_[rank].emplace_back();
    c.step = step;
    const bool many_in = step.kind == board_step::alltoall;
    const bool many_out = step.kind >= board_step::gather;
    for (std::size_t i = 0; i < step.count * (many_in ? ranks_ : 1); ++i) {
      c.in.push_back(number(rank, i));
    }
    c.out.resize(step.count * (many_out ? ranks_ : 1));
    if (step.kind == board_step::broadcast) c.out = c.in;
    c.work.emplace(make(job.world(rank), c)).start();
  }
  void start_everywhere(const board_step& step) {
    for (int rank = 0; rank < ranks_; ++rank) start(rank, step);
  }
  void warm_up() {
    for (int i = 0; i < 9; ++i) start_everywhere({board_step::barrier, 0, 0});
    finish();
  }
  [[nodiscard]] bool done(int rank) const {
    return std::ranges::all_of(calls_[rank], [](const call& c) { return c.work->done(); });
  }

  void finish() {
    job.settle();
    for (int rank = 0; rank < ranks_; ++rank) ASSERT_TRUE(done(rank)) << "rank " << rank;
    for (int rank = 0; rank < ranks_; ++rank) {
      for (const call& c : calls_[rank]) check(rank, c);
      calls_[rank].clear();
    }
  }

  sharing_fabric wires;
  cluster job;

 private:
  struct call {
    board_step step{};
    std::vector<double> in;
    std::vector<double> out;
    std::optional<routine> work;
  };

  /// They differ so much in size that another bracketing gives another sum.
  static double number(int rank, std::size_t index) {
    const std::uint64_t bits = dice(index * 64 + rank).next();
    return static_cast<double>(bits >> 12U) / static_cast<double>(3U << bits % 20);
  }
  [[nodiscard]] double sum(int leaf, int width, std::size_t index) const {
    if (width > 1) return sum(leaf, width / 2, index) + sum(leaf + width / 2, width / 2, index);
    const int pairs = ranks_ - leaves();
    return leaf < pairs ? number(2 * leaf, index) + number(2 * leaf + 1, index)
                        : number(leaf + pairs, index);
  }
  [[nodiscard]] int leaves() const { return 1 << std::ilogb(ranks_); }

  static routine make(const communicator& comm, call& c) {
    const const_buffer in{c.in.data(), c.in.size() * sizeof(double)};
    const mutable_buffer out{c.out.data(), c.out.size() * sizeof(double)};
    const reduction add(reduce_op::sum, scalar_type::float64);
    // clang-format off
    switch (c.step.kind) {
      case board_step::broadcast: return broadcast(comm, out, c.step.root);
      case board_step::reduce: return reduce(comm, in, out, add, c.step.root);
      case board_step::allreduce: return allreduce(comm, in, out, add);
      case board_step::gather: return gather(comm, in, out, c.step.root);
      case board_step::allgather: return allgather(comm, in, out);
      case board_step::alltoall: return alltoall(comm, in, out);
      default: return barrier(comm);
    }
    // clang-format on
  }

  void check(int rank, const call& c) const {
    const auto [kind, root, count] = c.step;
    EXPECT_FALSE(c.work->failed());
    const bool to_root = kind == board_step::reduce || kind == board_step::gather;
    if (kind == board_step::barrier || (to_root && rank != root)) return;
    const std::size_t first = kind == board_step::alltoall ? rank * count : 0;
    for (std::size_t i = 0; i < c.out.size(); ++i) {
      const double expected = kind == board_step::broadcast ? number(root, i)
                              : kind < board_step::gather
                                  ? sum(0, leaves(), i)
                                  : number(static_cast<int>(i / count), first + i % count);
      ASSERT_EQ(c.out[i], expected) << "kind " << kind << ", rank " << rank << ", element " << i;
    }
  }

  int ranks_;
  std::vector<std::deque<call>> calls_;
};

/// Long runs of one kind, so that ranks which only write run out of room.
void start_random_steps(board_trial& t, dice& choose) {
  const int ranks = t.job.size();
  for (int run = 0; run < 5; ++run) {
    board_step step{static_cast<board_step::kind_t>(choose.below(7)), choose.below(ranks),
                    choose.one_of<std::size_t>({1, 15, 16, 9000})};
    const int repeats = step.count > 16 ? 1 : choose.one_of({1, 5, ranks > 8 ? 5 : 34});
    if (step.count > 16 && step.kind >= board_step::gather) step.count /= ranks;
    if (step.kind == board_step::alltoall && ranks > 2) {  // A longer one goes by messages.
      step.count = std::min(step.count, detail::board::max_part(ranks) / sizeof(double));
    }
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
    start_random_steps(t, choose);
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
      board_trial t(1, 4);
      if (on_board) t.warm_up();
      for (int rank = 0; rank < 4; ++rank) t.start(rank, rank == 3 ? last : most);
      t.job.settle();
      EXPECT_FALSE(t.done(3)) << on_board << ", kinds " << most.kind << " and " << last.kind;
    }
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
    detail::job_map map{.size = 40};
    std::vector<int> members;
    const int hosts = choose.between(1, 9);
    for (int rank = 0; rank < 40; ++rank) {
      map.host_of.push_back(choose.below(hosts));
      members.push_back(rank);
    }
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
