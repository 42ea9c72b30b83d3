// Ranks die and links break, in the middle of collectives and again while the survivors recover.

#include <algorithm>
#include <array>
#include <deque>
#include <map>
#include <numeric>

#include <onward/recovery.hpp>
#include <onward/window.hpp>

#include "simulator/seeds.hpp"
#include "simulator/sharing_fabric.hpp"
#include "simulator/trial.hpp"
#include "simulator/words.hpp"

namespace onward::simulator {
namespace {

using detail::peer_id;

enum class call_kind : std::uint8_t {
  barrier,
  broadcast,
  reduce,
  allreduce,
  inclusive_scan,
  exclusive_scan,
  reduce_scatter,
  gather,
  scatter,
  allgather,
  alltoall,
  neighbours,
  duplicate,
  split,
  subset,
  subset_among_members,
  window,
  count
};

struct planned_call {
  call_kind kind;
  int root;  // Modulo the size.
  std::size_t count;
};

struct fault {
  int step;
  int rank;
  int other;  // The far end of a link to cut; or `rank`, to kill it.
};

/// What one rank puts into one collective, and what it must get if that succeeds. No two calls
/// share data, so what is left of an earlier one cannot pass for a result.
class operands {
 public:
  operands(const communicator& comm, const planned_call& call, int serial)
      : comm_(comm), count_(call.count), serial_(serial), root_(call.root % comm.size()) {}

  routine start(call_kind kind, const reduction& sum) {
    const int rank = comm_.rank();
    const int size = comm_.size();
    const auto prepare = [this](words input, words result) {
      in_ = std::move(input);
      expected_ = std::move(result);
      out_.assign(expected_.size(), 0xdead);
    };
    const auto at_root = [&](const words& data) { return rank == root_ ? data : words(); };
    switch (kind) {
      case call_kind::broadcast:
        prepare({}, block(root_, 0));
        if (rank == root_) out_ = expected_;
        return broadcast(comm_, view(out_), root_);
      case call_kind::reduce:
        prepare(block(rank, 0), at_root(total(size, 0)));
        return reduce(comm_, view(in_), view(out_), sum, root_);
      case call_kind::allreduce:
        prepare(block(rank, 0), total(size, 0));
        return allreduce(comm_, view(in_), view(out_), sum);
      case call_kind::inclusive_scan:
        prepare(block(rank, 0), total(rank + 1, 0));
        return inclusive_scan(comm_, view(in_), view(out_), sum);
      case call_kind::exclusive_scan:
        prepare(block(rank, 0), rank == 0 ? words() : total(rank, 0));
        return exclusive_scan(comm_, view(in_), view(out_), sum);
      case call_kind::reduce_scatter:
        prepare(all(rank, each), total(size, rank));
        return reduce_scatter(comm_, view(in_), view(out_), sum);
      case call_kind::gather:
        prepare(block(rank, 0), at_root(all(each, 0)));
        return gather(comm_, view(in_), view(out_), root_);
      case call_kind::scatter:
        prepare(at_root(all(root_, each)), block(root_, rank));
        return scatter(comm_, view(in_), view(out_), root_);
      case call_kind::allgather:
        prepare(block(rank, 0), all(each, 0));
        return allgather(comm_, view(in_), view(out_));
      case call_kind::alltoall:
        prepare(all(rank, each), all(each, rank));
        return alltoall(comm_, view(in_), view(out_));
      case call_kind::neighbours:
        prepare(block(rank, 0), block((rank + size - 1) % size, 0));
        return exchange_with_neighbours(comm_, {{view(in_), (rank + 1) % size}},
                                        {{view(out_), (rank + size - 1) % size}});
      default:
        return barrier(comm_);
    }
  }
  [[nodiscard]] bool right() const { return out_ == expected_; }

  [[nodiscard]] words block(int from, int to) const {
    words data(count_);
    std::iota(data.begin(), data.end(),
              comm_.members()[from] * 1'000'003U + to * 7919U + serial_ * 104'729U);
    return data;
  }

 private:
  static constexpr int each = -1;

  [[nodiscard]] words all(int from, int to) const {
    words data;
    for (int rank = 0; rank != comm_.size(); ++rank) {
      const words part = block(from == each ? rank : from, to == each ? rank : to);
      data.insert(data.end(), part.begin(), part.end());
    }
    return data;
  }
  [[nodiscard]] words total(int ranks, int to) const {
    words sum(count_);
    for (int from = 0; from != ranks; ++from) {
      std::ranges::transform(sum, block(from, to), sum.begin(), std::plus());
    }
    return sum;
  }

  const communicator& comm_;
  std::size_t count_;
  int serial_;
  int root_;
  words in_;
  words out_;
  words expected_;
};

/// Every rank makes the planned calls. After every few it agrees on whether they went well, and if
/// not it shrinks its communicator.
class failure_trial {
 public:
  failure_trial(std::uint64_t seed, int ranks, bool on_board, std::vector<planned_call> plan)
      : choose_(seed),
        fabric_(seed, wiring_for(plan, choose_)),
        job_(ranks, fabric_, seed, random_limits(choose_),
             on_board ? 1 : choose_.between(1, ranks)),
        plan_(std::move(plan)),
        revokes_(choose_.percent(50)),
        ranks_(ranks) {
    if (!on_board) return;
    std::deque<routine> warm_up;
    for (int i = 0; i != 9 * ranks; ++i)
      warm_up.emplace_back(barrier(job_.world(i % ranks))).start();
    job_.settle();
  }
  failure_trial(const failure_trial&) = delete;
  failure_trial& operator=(const failure_trial&) = delete;
  ~failure_trial() {
    job_.application = nullptr;
    for (int rank = 0; rank != size(); ++rank) {
      ranks_[rank].dead = true;
      const detail::engine::guard hold(job_.engine(rank));
      job_.table(rank).news().fall_silent();
      for (int other = 0; other != size(); ++other) {
        if (other != rank) job_.engine(rank).messages().fail_peer(peer_id{other}, "it is over");
      }
    }
    job_.abandon({});
  }

  /// Returns the number of steps that it took.
  int run(const std::vector<fault>& faults) {
    for (int rank = 0; rank != size(); ++rank) {
      job_.table(rank).news().on_expelled = [this, rank](const std::string&) { kill(rank); };
      ranks_[rank].work.emplace(program(job_.world(rank), *this)).start();
    }
    job_.application = [this](int rank) { return watch(rank); };
    int steps = 0;
    for (; steps != 1'000'000; ++steps) {
      for (const fault& each : faults) {
        if (each.step == steps) strike(each);
      }
      if (!job_.step() && !expel_one()) break;
    }
    check_the_end();
    return steps;
  }

  /// The reduction throws on this rank, where it is the user's own.
  std::optional<int> thrower;
  int failed_calls = 0;

 private:
  struct rank_state {
    std::deque<window> windows;
    std::optional<routine> work;
    words decisions;
    bool dead = false;
  };

  static fake_options wiring_for(const std::vector<planned_call>& plan, dice& choose) {
    fake_options wiring = fake_options::random(choose);
    const std::size_t scale = 1 + std::ranges::max(plan, {}, &planned_call::count).count / 128;
    wiring.max_body *= scale;
    wiring.chunk_size *= scale;
    return wiring;
  }
  [[nodiscard]] int size() const { return job_.size(); }
  bool suspects(int rank, int other) {
    return job_.engine(rank).messages().has_failed(peer_id{other});
  }

  void kill(int rank) {
    ranks_[rank].dead = true;
    job_.freeze(rank);
    fabric_.wires().kill(rank);
  }
  void strike(const fault& what) {
    links_cut_ |= what.rank != what.other;
    what.rank == what.other ? kill(what.rank) : fabric_.wires().cut(what.rank, what.other);
  }

  // These two stand in for the control plane: see control/liveness.hpp.

  bool watch(int rank) {
    int next = (rank + 1) % size();
    while (next != rank && suspects(rank, next)) next = (next + 1) % size();
    if (next == rank || !ranks_[next].dead) return false;
    if (choose_.percent(20)) job_.find_dead(rank, next);
    return true;
  }
  bool expel_one() {
    for (int rank = 0; rank != size() * size(); ++rank) {
      const int accuser = rank / size();
      const int accused = rank % size();
      if (ranks_[accuser].dead || ranks_[accused].dead) continue;
      if (!suspects(accuser, accused) || suspects(accused, accuser)) continue;
      EXPECT_TRUE(links_cut_) << "rank " << accuser << " gave up on the healthy rank " << accused;
      kill(accused);
      return true;
    }
    return false;
  }

  void check_the_end() {
    EXPECT_EQ(job_.complaints(), std::vector<std::string>{});
    for (int rank = 0; rank != size(); ++rank) {
      if (ranks_[rank].dead) continue;
      EXPECT_TRUE(ranks_[rank].work->done()) << "rank " << rank << " hangs";
      for (int other = 0; other != size(); ++other) {
        if (ranks_[other].dead) {
          EXPECT_TRUE(suspects(rank, other)) << rank << " never learned of " << other;
        } else if (suspects(rank, other)) {
          // Two that have given up on each other are two jobs now.
          EXPECT_TRUE(links_cut_) << "rank " << rank << " gave up on the healthy rank " << other;
        } else {
          EXPECT_EQ(ranks_[rank].decisions, ranks_[other].decisions) << rank << " and " << other;
        }
      }
    }
  }

  reduction sum_for(int rank) const {
    if (!thrower) return {reduce_op::sum, scalar_type::uint32};
    const auto add = [throws = rank == thrower](std::uint32_t a, std::uint32_t b) {
      return throws ? throw std::overflow_error("too large") : a + b;
    };
    return detail::reduction_for<words&>(add);
  }

  static routine program(communicator comm, failure_trial& t) {
    const int self = comm.rank();
    rank_state& own = t.ranks_[self];
    bool well = true;
    for (int serial = 0; serial != std::ssize(t.plan_); ++serial) {
      routine call = one_call(comm, t, serial);
      co_await call;
      well &= !call.failed();
      t.failed_calls += call.failed() && !own.dead ? 1 : 0;
      // Only a revocation fetches the others out of a call that this rank will never make.
      const call_kind kind = t.plan_[serial].kind;
      if (call.failed() && !t.thrower && (t.revokes_ || kind == call_kind::subset_among_members))
        revoke(comm);
      if (serial % 3 != 2 && serial + 1 != std::ssize(t.plan_)) continue;

      agreement reached;
      routine agreeing =
          agree(comm, ~(1U << self) & (std::exchange(well, true) ? ~0U : ~(1U << 31U)), reached);
      co_await agreeing;
      EXPECT_FALSE(agreeing.failed());
      EXPECT_EQ(reached.flags & 1U << self, 0U) << "a survivor's vote was left out";
      own.decisions.insert(own.decisions.end(), {reached.flags, reached.new_failure ? 1U : 0U});
      if (reached.flags >> 31U != 0 && !reached.new_failure) continue;
      if (t.thrower) continue;

      communicator survivors;
      co_await shrink(comm, survivors);
      comm = survivors;
      own.decisions.insert(own.decisions.end(), comm.members().begin(), comm.members().end());
    }
  }

  /// All that have a context must have the same members for it.
  void note_communicator(const communicator& made) {
    const std::vector members(made.members().begin(), made.members().end());
    const std::uint64_t context = detail::state_of(made).context;
    EXPECT_GT(context, detail::self_context);
    EXPECT_EQ(members_by_context_.emplace(context, members).first->second, members);
  }

  static routine one_call(const communicator& comm, failure_trial& t, int serial) {
    const routine& self = co_await detail::this_routine{};
    const planned_call call = t.plan_[serial];
    const int rank = comm.members()[comm.rank()];
    communicator made = comm;
    std::vector<int> evens;
    for (int each = (comm.size() - 1) & ~1; each >= 0; each -= 2) evens.push_back(each);
    if (call.kind == call_kind::window) co_await use_window(comm, t, serial);
    if (call.kind == call_kind::duplicate) co_await duplicate(comm, made);
    if (call.kind == call_kind::split) co_await split(comm, comm.rank() % 2, 0, made);
    if (call.kind == call_kind::subset) co_await subset(comm, evens, made);
    if (call.kind == call_kind::subset_among_members) {
      co_await subset_among_members(comm, evens, serial, made);
    }
    if (self.failed() || !made || call.kind == call_kind::window) co_return;

    if (made != comm) {
      t.note_communicator(made);
      co_return;
    }
    operands data(comm, call, serial);
    routine work = data.start(call.kind, t.sum_for(rank));
    co_await work;
    EXPECT_TRUE(work.failed() || data.right() || t.ranks_[rank].dead)
        << "call " << serial << " of kind " << static_cast<int>(call.kind) << " on rank " << rank;
  }

  /// Each rank puts a block into the next one's part, and under a lock reads it back.
  static routine use_window(const communicator& comm, failure_trial& t, int serial) {
    const routine& self = co_await detail::this_routine{};
    rank_state& own = t.ranks_[comm.members()[comm.rank()]];
    words out = operands(comm, t.plan_[serial], serial).block(comm.rank(), 0);
    words back(out.size());
    const remote_buffer next{(comm.rank() + 1) % comm.size(), 0, view(out).size};
    window& shared = own.windows.emplace_back();
    co_await shared.allocate(comm, next.size);
    if (self.failed()) co_return;
    co_await shared.put(view(out), next);
    co_await shared.fence();
    co_await shared.lock(next.rank, lock_mode::exclusive);
    if (!self.failed()) {
      co_await shared.get(view(back), next);
      co_await shared.unlock(next.rank, lock_mode::exclusive);
    }
    EXPECT_TRUE(self.failed() || back == out || own.dead);
    co_await shared.close();
  }

  dice choose_;
  sharing_fabric fabric_;
  cluster job_;
  std::vector<planned_call> plan_;
  bool revokes_;
  bool links_cut_ = false;
  std::map<std::uint64_t, std::vector<int>> members_by_context_;
  std::deque<rank_state> ranks_;
};

planned_call random_call(dice& choose) {
  return {static_cast<call_kind>(choose.below(static_cast<int>(call_kind::count))),
          choose.below(64), choose.one_of<std::size_t>({1, 1, 1, 40, 40, 300, 300, 9000})};
}

TEST(failure, a_death_or_a_cut_at_every_step_of_every_collective) {
  for_each_seed(4, [](std::uint64_t seed) {
    for (int kind = 0; kind != static_cast<int>(call_kind::count); ++kind) {
      dice choose(seed * 100 + kind);
      const int ranks = choose.between(3, 6);
      const bool on_board = seed % 2 == 0;
      const std::vector<planned_call> plan{{static_cast<call_kind>(kind), choose.below(ranks), 20}};
      failure_trial healthy(seed, ranks, on_board, plan);
      const int steps = healthy.run({});
      ASSERT_EQ(healthy.failed_calls, 0);
      int failed_calls = 0;
      for (int step = 0; step != steps && !testing::Test::HasFailure(); ++step) {
        SCOPED_TRACE("kind " + std::to_string(kind) + ", step " + std::to_string(step));
        const int victim = step % ranks;
        failure_trial struck(seed, ranks, on_board, plan);
        struck.run({{step, victim, seed <= 2 ? victim : (victim + 1) % ranks}});
        failed_calls += struck.failed_calls;
      }
      EXPECT_TRUE(failed_calls != 0 || on_board || seed > 2) << "no fault hit kind " << kind;
    }
  });
}

TEST(failure, survivors_agree_although_more_ranks_fail_while_they_recover) {
  for_each_seed(3000, [](std::uint64_t seed) {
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
    failure_trial(seed, ranks, choose.percent(40), plan).run(faults);
  });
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
    failure_trial t(seed, ranks, false, plan);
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
