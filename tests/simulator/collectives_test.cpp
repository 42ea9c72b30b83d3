// Every collective at every small size of job, and at a large one. Each rank is frozen the moment
// that its part is done, so a rank that finishes while it still owes something stalls the rest.

#include <malloc.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <deque>
#include <numeric>

#include <onward/collectives.hpp>

#include "diagnosis/capture.hpp"
#include "simulator/seeds.hpp"
#include "simulator/trial.hpp"
#include "simulator/words.hpp"

namespace onward::simulator {
namespace {

/// Word `index` of the block that `from` has for `to`.
std::uint32_t word(int from, int to, std::size_t index) {
  return static_cast<std::uint32_t>(from * 1'000'003U + to * 7919U + index * 31U + 1);
}

/// Frames grow with the data, to keep their number within reason.
fake_options wiring_for(std::size_t count, dice& choose) {
  fake_options wiring = fake_options::random(choose);
  wiring.max_body *= 1 + count / 256;
  wiring.chunk_size *= 1 + count / 256;
  return wiring;
}

int hosts_for(int ranks, dice& choose) {
  constexpr int largest_host = 256;
  return std::max(choose.between(1, std::min(ranks, 5)), ranks > 1024 ? ranks / largest_host : 1);
}

class collective_trial {
 public:
  collective_trial(std::uint64_t seed, int ranks, std::size_t count)
      : choose_(seed),
        wires_(seed, wiring_for(count, choose_)),
        job_(ranks, wires_, seed, random_limits(choose_), hosts_for(ranks, choose_)),
        ranks_(ranks),
        root_(choose_.below(ranks)),
        count_(count) {}

  /// These need little memory on any number of ranks.
  void run_scalable() {
    run_barrier();
    const reduction sum(reduce_op::sum, scalar_type::uint32);
    const auto own = [&](int rank) { return block(rank, 0); };
    std::vector<words> prefix(ranks_ + 1, words(count_));
    for (int rank = 0; rank < ranks_; ++rank) {
      std::ranges::transform(prefix[rank], own(rank), prefix[rank + 1].begin(), std::plus());
    }
    const auto at_root = [&](const words& result) {
      return [this, result](int rank) { return rank == root_ ? result : words(); };
    };

    check(
        "broadcast", own, [&](int) { return own(root_); },
        [&](auto& comm, auto in, auto out) {
          if (comm.rank() == root_) copy(in, out);
          return broadcast(comm, out, root_);
        });
    check("reduce", own, at_root(prefix.back()),
          [&](auto& comm, auto in, auto out) { return reduce(comm, in, out, sum, root_); });
    check(
        "allreduce", own, [&](int) { return prefix.back(); },
        [&](auto& comm, auto in, auto out) { return allreduce(comm, in, out, sum); });
    check(
        "inclusive_scan", own, [&](int rank) { return prefix[rank + 1]; },
        [&](auto& comm, auto in, auto out) { return inclusive_scan(comm, in, out, sum); });
    check(
        "exclusive_scan", own, [&](int rank) { return prefix[rank]; },
        [&](auto& comm, auto in, auto out) { return exclusive_scan(comm, in, out, sum); });
    check("gather", own, at_root(all_for(0)),
          [&](auto& comm, auto in, auto out) { return gather(comm, in, out, root_); });
    check(
        "scatter", at_root(all_from(root_)), [&](int rank) { return block(root_, rank); },
        [&](auto& comm, auto in, auto out) { return scatter(comm, in, out, root_); });
    check_sum_has_the_same_bits();
  }

  /// In these each rank holds a block for every other.
  void run_quadratic() {
    const reduction sum(reduce_op::sum, scalar_type::uint32);
    const auto all_own = [&](int rank) { return all_from(rank); };
    const auto column_sum = [&](int rank) {
      words total(count_);
      for (int from = 0; from < ranks_; ++from) {
        for (std::size_t i = 0; i < count_; ++i) total[i] += word(from, rank, i);
      }
      return total;
    };
    words gathered = all_for(0);
    check(
        "allgather", [&](int rank) { return block(rank, 0); }, [&](int) { return gathered; },
        [&](auto& comm, auto in, auto out) { return allgather(comm, in, out); });
    check(
        "alltoall", all_own, [&](int rank) { return all_for(rank); },
        [&](auto& comm, auto in, auto out) { return alltoall(comm, in, out); });
    check("reduce_scatter", all_own, column_sum,
          [&](auto& comm, auto in, auto out) { return reduce_scatter(comm, in, out, sum); });
    check_split();
  }

 private:
  using contents = std::function<words(int rank)>;
  using starter = std::function<routine(const communicator&)>;

  [[nodiscard]] words block(int from, int to) const {
    words data(count_);
    for (std::size_t i = 0; i < count_; ++i) data[i] = word(from, to, i);
    return data;
  }
  [[nodiscard]] words joined(const contents& part) const {
    words all;
    for (int rank = 0; rank < ranks_; ++rank)
      std::ranges::copy(part(rank), std::back_inserter(all));
    return all;
  }
  [[nodiscard]] words all_from(int from) const {
    return joined([&](int to) { return block(from, to); });
  }
  [[nodiscard]] words all_for(int to) const {
    return joined([&](int from) { return block(from, to); });
  }

  /// `straggler`, if any, starts only when the others can do no more; returns how many were done.
  int run(const char* name, const starter& start, int straggler = -1) {
    std::vector<std::optional<routine>> calls(ranks_);
    int done = 0;
    job_.application = [&](int rank) {
      const bool starts = !calls[rank];
      if (starts) calls[rank].emplace(start(job_.world(rank))).start();
      if (calls[rank]->done()) {
        job_.freeze(rank);
        ++done;
      }
      return starts;
    };
    for (int rank = 0; rank < ranks_; ++rank) {
      rank == straggler ? job_.freeze(rank) : job_.thaw(rank);
    }
    job_.settle();
    const int done_early = done;
    if (straggler >= 0) job_.thaw(straggler);
    job_.settle();
    job_.application = nullptr;

    std::vector<operation*> all;
    for (std::optional<routine>& call : calls) {
      all.push_back(&*call);
      EXPECT_FALSE(call->done() && call->failed()) << name << ": " << call->error().what();
    }
    EXPECT_EQ(job_.complaints(), std::vector<std::string>{}) << name;
    if (done == ranks_) return done_early;
    const std::string stuck = pending_steps();
    job_.abandon(all);
    throw std::runtime_error(std::string(name) + " stalls on " + std::to_string(ranks_) + " ranks" +
                             stuck);
  }

  std::string pending_steps() {
    std::string text;
    for (int rank = 0; rank < ranks_ && text.size() < 2000; ++rank) {
      const detail::engine::guard hold(job_.engine(rank));
      const auto shot = detail::diagnosis::take_snapshot(job_.table(rank), {}, true, {});
      for (const auto& op : shot.others) {
        text += "\n  rank " + std::to_string(rank) +
                (op.kind == detail::operation_kind::send ? " sends to " : " waits for ") +
                std::to_string(op.message.peer);
      }
    }
    return text;
  }

  void run_barrier() {
    EXPECT_EQ(run(
                  "barrier", [](const communicator& comm) { return barrier(comm); }, root_),
              0);
  }

  void check(
      const char* name, const contents& input, const contents& expected,
      const std::function<routine(const communicator&, const_buffer, mutable_buffer)>& start) {
    std::vector<words> in;
    std::vector<words> out;
    for (int rank = 0; rank < ranks_; ++rank) {
      in.push_back(input(rank));
      out.emplace_back(expected(rank).size());
    }
    run(name, [&](const communicator& comm) {
      return start(comm, view(in[comm.rank()]), view(out[comm.rank()]));
    });
    for (int rank = 0; rank < ranks_; ++rank) {
      ASSERT_TRUE(out[rank] == expected(rank))
          << name << " of " << count_ << " words on rank " << rank << " of " << ranks_;
    }
  }

  /// The terms differ so much in size that another order gives another sum.
  void check_sum_has_the_same_bits() {
    std::vector<double> terms(ranks_);
    for (double& term : terms)
      term = std::ldexp(choose_.between(-999, 999) / 7.0, choose_.below(40));
    std::array<std::vector<double>, 2> sums = {terms, terms};
    for (std::vector<double>& repeat : sums) {
      run("sum", [&](const communicator& comm) {
        const mutable_buffer own{&repeat[comm.rank()], sizeof(double)};
        return allreduce(comm, own, own, reduction(reduce_op::sum, scalar_type::float64));
      });
      EXPECT_EQ(std::ranges::count(repeat, sums[0][0]), ranks_);
    }
  }

  void check_split() {
    std::vector<communicator> parts(ranks_);
    run("split", [&](const communicator& comm) {
      return split(comm, comm.rank() % 3, -comm.rank(), parts[comm.rank()]);
    });
    for (int rank = 0; rank < ranks_; ++rank) {
      std::vector<int> expected;
      for (int other = ranks_ - 1; other >= 0; --other) {
        if (other % 3 == rank % 3) expected.push_back(other);
      }
      ASSERT_TRUE(std::ranges::equal(parts[rank].members(), expected)) << "split, rank " << rank;
    }
  }

  dice choose_;
  fake_fabric wires_;
  cluster job_;
  int ranks_;
  int root_;
  std::size_t count_;
};

TEST(collectives, small_blocks_on_1_to_33_ranks) {
  for_each_seed(66, [](std::uint64_t seed) {
    collective_trial t(seed, 1 + static_cast<int>(seed % 33), dice(seed).below(20U));
    t.run_scalable();
    t.run_quadratic();
  });
}

/// The sizes are just past those at which the algorithms change.
TEST(collectives, large_blocks_on_1_to_33_ranks) {
  for_each_seed(33, [](std::uint64_t seed) {
    const int ranks = 1 + static_cast<int>(seed % 33);
    const bool few = ranks == 3 || ranks == 6;
    collective_trial(seed, ranks, (few ? 66'000 : 8200) + seed % 64).run_scalable();
    collective_trial(seed, ranks, (few ? 4100 : 8200 / ranks / ranks) + seed % 64).run_quadratic();
  });
}

std::size_t heap_in_use() {
  const struct mallinfo2 heap = ::mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

/// A broadcast gives a rank two peers on average, in a job of any size.
TEST(large_job, a_rank_takes_no_more_memory_in_a_larger_job) {
  const auto bytes_each = [](int ranks) {
    const std::size_t before = heap_in_use();
    fake_fabric wires(1, {});
    cluster job(ranks, wires, 1, {}, ranks / 10);
    std::vector<int> values(ranks);
    values[0] = 7;
    std::deque<routine> calls;
    for (int rank = 0; rank != ranks; ++rank) {
      calls.emplace_back(broadcast(job.world(rank), mutable_buffer{&values[rank], sizeof(int)}, 0))
          .start();
    }
    job.settle();
    EXPECT_EQ(std::ranges::count(values, 7), ranks);
    return static_cast<double>(heap_in_use() - before) / ranks;
  };
  const double small = bytes_each(250);
  const double large = bytes_each(static_cast<int>(from_environment("SIMULATOR_RANKS", 5000)));
  std::printf("bytes for each rank: %.0f in the small job, %.0f in the large\n", small, large);
  EXPECT_LE(large, 1.05 * small);
}

/// SIMULATOR_RANKS=100000 tries a larger one.
TEST(large_job, collectives) {
  const auto ranks = static_cast<int>(from_environment("SIMULATOR_RANKS", 1024));
  for_each_seed(1, [&](std::uint64_t seed) {
    collective_trial t(seed, ranks, 1);
    t.run_scalable();
    if (ranks <= 1024) t.run_quadratic();
  });
}

}  // namespace
}  // namespace onward::simulator
