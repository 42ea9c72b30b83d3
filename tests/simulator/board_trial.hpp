#pragma once

#include <algorithm>
#include <cmath>
#include <deque>
#include <optional>
#include <vector>

#include <onward/collectives.hpp>

#include "observe/thresholds.hpp"
#include "simulator/cluster.hpp"
#include "simulator/sharing_fabric.hpp"

namespace onward::simulator {

/// One collective on doubles, for which every rank's result is known.
struct board_step {
  enum kind_t {
    barrier,
    broadcast,
    scatter,
    reduce,
    allreduce,
    scan,
    reduce_scatter,
    gather,
    allgather,
    alltoall,
    uneven_alltoall,
    kinds
  } kind;
  int root;
  std::size_t count;
};

class board_trial {
 public:
  board_trial(std::uint64_t seed, int ranks, int hosts = 1)
      : wires(seed), job(ranks, wires, seed, {}, hosts), ranks_(ranks), calls_(ranks) {
    for (int rank = 0; rank < ranks; ++rank) comms_.push_back(job.world(rank));
  }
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
    const bool many_in = step.kind >= board_step::alltoall || step.kind == board_step::scatter ||
                         step.kind == board_step::reduce_scatter;
    const bool many_out = step.kind >= board_step::gather;
    for (std::size_t i = 0; i < step.count * (many_in ? ranks_ : 1); ++i) {
      c.in.push_back(number(rank, i));
    }
    c.out.resize(step.count * (many_out ? ranks_ : 1));
    if (step.kind == board_step::broadcast) c.out = c.in;
    c.work.emplace(make(comms_[rank], c)).start();
  }
  void start_everywhere(const board_step& step) {
    for (int rank = 0; rank < ranks_; ++rank) start(rank, step);
  }
  /// From now on the ranks are those of a communicator that has the hosts' ranks all mixed up.
  void shuffle_ranks(dice& choose) {
    std::vector<communicator> made(ranks_);
    std::deque<routine> splits;
    for (int rank = 0; rank < ranks_; ++rank) {
      splits.emplace_back(split(job.world(rank), 0, choose.below(1000), made[rank])).start();
    }
    job.settle();
    for (const communicator& one : made) comms_[one.rank()] = one;
  }
  void warm_up() {
    for (int i = 0; i <= detail::threshold::collectives_before_board; ++i) {
      start_everywhere({board_step::barrier, 0, 0});
    }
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
  /// Of `last` and the ranks before it, `width` in all if there are so many.
  static double scan_sum(int last, int width, std::size_t index) {
    if (width == 1) return number(last, index);
    const double later = scan_sum(last, width / 2, index);
    return last < width / 2 ? later : scan_sum(last - width / 2, width / 2, index) + later;
  }
  /// In an uneven alltoall, every other pair has only the first element of its block.
  static std::size_t uneven_count(int one, int other, std::size_t count) {
    return (one + other) % 2 == 0 ? 1 : count;
  }
  static routine exchange_unevenly(const communicator& comm, call& c) {
    std::vector<const_buffer> in;
    std::vector<mutable_buffer> out;
    for (int other = 0; other < comm.size(); ++other) {
      const std::size_t size = uneven_count(comm.rank(), other, c.step.count) * sizeof(double);
      in.push_back({&c.in[other * c.step.count], size});
      out.push_back({&c.out[other * c.step.count], size});
    }
    return alltoall(comm, in, out);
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
      case board_step::scatter: return scatter(comm, in, out, c.step.root);
      case board_step::scan: return inclusive_scan(comm, in, out, add);
      case board_step::reduce_scatter: return reduce_scatter(comm, in, out, add);
      case board_step::uneven_alltoall: return exchange_unevenly(comm, c);
      default: return barrier(comm);
    }
    // clang-format on
  }

  [[nodiscard]] double expected_at(int rank, const board_step& step, std::size_t i) const {
    const int from = static_cast<int>(i / step.count);
    const std::size_t within = i % step.count;
    const std::size_t own = rank * step.count + within;
    // clang-format off
    switch (step.kind) {
      case board_step::broadcast: return number(step.root, i);
      case board_step::scatter: return number(step.root, own);
      case board_step::scan: return scan_sum(rank, 2 * leaves(), i);
      case board_step::reduce_scatter: return sum(0, leaves(), own);
      case board_step::gather:
      case board_step::allgather: return number(from, within);
      case board_step::alltoall: return number(from, own);
      case board_step::uneven_alltoall:
        return within < uneven_count(rank, from, step.count) ? number(from, own) : 0;
      default: return sum(0, leaves(), i);
    }
    // clang-format on
  }

  void check(int rank, const call& c) const {
    const auto [kind, root, count] = c.step;
    EXPECT_FALSE(c.work->failed());
    const bool to_root = kind == board_step::reduce || kind == board_step::gather;
    if (kind == board_step::barrier || (to_root && rank != root)) return;
    for (std::size_t i = 0; i < c.out.size(); ++i) {
      const double expected = expected_at(rank, c.step, i);
      ASSERT_EQ(c.out[i], expected) << "kind " << kind << ", rank " << rank << ", element " << i;
    }
  }

  int ranks_;
  std::vector<communicator> comms_;
  std::vector<std::deque<call>> calls_;
};

}  // namespace onward::simulator
