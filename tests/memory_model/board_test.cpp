// The board and its rounds, under plans of each shape that the collectives have.

#include <array>
#include <numeric>
#include <optional>
#include <vector>

#include <gtest/gtest.h>

#include "collectives/board_rounds.hpp"
#include "explorer.hpp"

namespace onward::memory_model {
namespace {

using detail::board;
using detail::everyone;

constexpr std::size_t in_slot = 8;
constexpr std::size_t in_bulk = 256;

struct shape {
  int writer;
  int reader;
  std::size_t rounds;
  std::size_t size;
  bool in_parts = false;
  bool in_tree = false;
};

/// Each payload starts with a mark that names its collective, round and writer.
struct whole_plan {
  [[nodiscard]] int writer() const noexcept { return what.writer; }
  [[nodiscard]] int reader() const noexcept { return what.reader; }
  [[nodiscard]] std::size_t rounds() const noexcept { return what.rounds; }
  [[nodiscard]] std::size_t payload_size(std::size_t /*round*/) const noexcept { return what.size; }

  void write(std::size_t round, std::byte* payload) const {
    writes(payload, what.size);
    *payload = mark(round, rank);
  }
  void read(std::size_t round, const board& shared) const {
    for (int from = 0; from != shared.size(); ++from) {
      const bool wrote = what.reader == detail::higher_ranks
                             ? from < rank
                             : what.writer == everyone || what.writer == from;
      if (from != rank && wrote) check(round, from, shared.payload_of(from));
    }
  }

  void check(std::size_t round, int from, const std::byte* payload) const {
    reads(payload, what.size);
    require(*payload == mark(round, from));
  }
  [[nodiscard]] std::byte mark(std::size_t round, int from) const noexcept {
    return static_cast<std::byte>((first_round + round) * 4 + from);
  }

  shape what;
  int rank;
  std::size_t first_round;
};

/// As in an alltoall.
struct parts_plan : whole_plan {
  static constexpr bool writes_parts = true;

  void write(std::size_t round, const board& shared) const {
    for (int to = 0; to != shared.size(); ++to) {
      if (to != rank) whole_plan::write(round, shared.part_of(rank, to, what.size));
    }
  }
  void read(std::size_t round, const board& shared) const {
    for (int from = 0; from != shared.size(); ++from) {
      if (from != rank) check(round, from, shared.part_of(from, rank, what.size));
    }
  }
};

/// As in a small allreduce among many ranks.
struct tree_plan : whole_plan {
  static bool any_order() noexcept { return false; }
  void combine(std::span<const std::byte* const> operands, std::byte* out) const {
    for (int from = 0; from != std::ssize(operands); ++from) check(0, from, operands[from]);
    writes(out, what.size);
    *out = mark(0, 0);
  }
  void read(std::size_t round, const board& shared) const { check(round, 0, shared.top()); }
};

class on_a_board final : detail::host_memory {
 public:
  on_a_board(int ranks, std::vector<shape> collectives)
      : memory_(board::bytes_for(ranks) / sizeof(page) + 1), collectives_(std::move(collectives)) {
    std::vector<int> members(ranks);
    std::iota(members.begin(), members.end(), 0);
    members_ = process_group(std::move(members));
  }

  /// Rank 0 has done the first `head_start` collectives before the others begin.
  verdict run(weakening control = {}, std::size_t head_start = 0) {
    program subject;
    subject.reset = [&] {
      for (std::optional<board>& one : boards_) one.reset();
      // The stamps, and the count of ranks that have left, lie in the first pages.
      std::fill_n(memory_.begin(), members_.size() + 1, page{});
      std::fill_n(memory_.rbegin(), 4, page{});  // The trees.
      for (int rank = 0; rank != members_.size(); ++rank) {
        boards_.at(rank).emplace(static_cast<host_memory&>(*this), 0, map(0, 0), members_, rank);
      }
      carry_out(0, 0, head_start);
      finished_ = 0;
      woken_ = false;
    };
    for (int rank = 0; rank != members_.size(); ++rank) {
      subject.threads.emplace_back([=, this] {
        carry_out(rank, rank == 0 ? head_start : 0, collectives_.size());
        if (must_wake && ++finished_ == members_.size()) require(woken_);
        if (leaves) boards_.at(rank).reset();
      });
    }
    return explore(subject, control);
  }

  bool leaves = false;
  bool must_wake = false;

 private:
  struct alignas(4096) page {
    std::array<std::byte, 4096> bytes;
  };

  void carry_out(int rank, std::size_t first, std::size_t end) {
    std::size_t rounds_before = 0;
    for (std::size_t i = 0; i != end; rounds_before += collectives_[i++].rounds) {
      if (i < first) continue;
      const whole_plan plan{collectives_[i], rank, rounds_before};
      plan.what.in_tree    ? follow(tree_plan{plan}, i)
      : plan.what.in_parts ? follow(parts_plan{plan}, i)
                           : follow(plan, i);
    }
  }
  template <class Plan>
  void follow(Plan plan, std::uint32_t signature) {
    detail::board_rounds rounds(boards_.at(plan.rank).value(), signature);
    while (rounds.blocked(plan)) until([&] { return rounds.can_go_on(); });
  }

  /// The block's next owner may write all of it.
  void release(std::uint64_t /*block*/, std::size_t size) noexcept override {
    writes(memory_.data(), size);
  }
  [[nodiscard]] bool shared_with(detail::peer_id /*peer*/) const noexcept override { return true; }
  std::optional<std::uint64_t> allocate(std::size_t /*size*/) noexcept override { return {}; }
  detail::mapping map(std::uint64_t /*block*/, std::size_t /*size*/) noexcept override {
    return detail::mapping(std::as_writable_bytes(std::span(memory_)));
  }
  void wake(detail::peer_id /*peer*/) noexcept override { woken_ = true; }

  std::vector<page> memory_;
  process_group members_;
  std::vector<shape> collectives_;
  std::array<std::optional<board>, 3> boards_;
  int finished_ = 0;
  bool woken_ = false;
};

/// Rank 0 has written ahead as far as it may, and then needs its first payloads again.
verdict lap(shape each, std::size_t depth, weakening control = {}) {
  shape ahead = each;
  ahead.rounds = depth;
  return on_a_board(2, {ahead, each}).run(control, 1);
}
verdict lap_of_broadcasts(weakening control = {}) {
  return lap({0, everyone, 2, in_bulk}, 4, control);
}

TEST(board, a_writer_that_runs_ahead_overwrites_nothing_unread) {
  EXPECT_EQ(lap_of_broadcasts(), verdict::sound);
  EXPECT_EQ(lap({everyone, 1, 2, in_bulk}, 4), verdict::sound);
  EXPECT_EQ(lap({0, everyone, 1, in_slot}, 32), verdict::sound);
}

TEST(board, two_ranks_may_write_their_shared_payloads_in_any_turns) {
  const shape there{0, everyone, 1, in_bulk};
  const shape back{everyone, 0, 1, in_bulk};
  const shape far_back{1, everyone, 5, in_bulk};
  EXPECT_EQ(on_a_board(2, {there, back, there}).run(), verdict::sound);
  EXPECT_EQ(on_a_board(2, {there, far_back}).run(), verdict::sound);
  EXPECT_EQ(on_a_board(2, {there, back}).run({"has_posted", access::load}), verdict::data_race);
}

TEST(board, traded_cells_are_never_shared) {
  EXPECT_EQ(on_a_board(2, {{everyone, everyone, 3, in_bulk}}).run(), verdict::sound);
  // The fence only settles who wakes the others, and would multiply the runs.
  EXPECT_EQ(
      on_a_board(3, {{everyone, everyone, 2, in_bulk, true}}).run({"post", access::full_fence}),
      verdict::sound);
}

TEST(board, one_of_the_ranks_that_meet_wakes_the_others) {
  on_a_board meeting(3, {{everyone, everyone, 1, in_slot}});
  meeting.must_wake = true;
  EXPECT_EQ(meeting.run(), verdict::sound);
  EXPECT_EQ(meeting.run({"post", access::full_fence}), verdict::wrong);
}

/// Rounds in which all meet announce no progress, so a later writer must know it has room.
TEST(board, rounds_of_all_sorts_may_follow_each_other) {
  const shape meeting{everyone, everyone, 1, in_slot};
  const shape exchange{everyone, everyone, 1, in_bulk};
  const shape broadcast{0, everyone, 1, in_bulk};
  EXPECT_EQ(on_a_board(2, {meeting, {0, everyone, 4, in_bulk}}).run(), verdict::sound);
  EXPECT_EQ(on_a_board(2, {exchange, broadcast, exchange}).run(), verdict::sound);
}

TEST(board, a_scan_reads_only_what_is_posted) {
  EXPECT_EQ(on_a_board(3, {{everyone, detail::higher_ranks, 1, in_slot}}).run(), verdict::sound);
  EXPECT_EQ(lap({everyone, detail::higher_ranks, 1, in_bulk}, 4), verdict::sound);
}

TEST(board, a_node_of_the_tree_is_read_only_between_its_writes) {
  const shape meeting{everyone, everyone, 1, in_slot, false, true};
  EXPECT_EQ(on_a_board(3, {meeting}).run(), verdict::sound);
  on_a_board twice(2, {meeting, meeting});
  EXPECT_EQ(twice.run(), verdict::sound);
  EXPECT_NE(twice.run({"climb", access::update}), verdict::sound);
  EXPECT_EQ(twice.run({"climb", access::store}), verdict::data_race);
  EXPECT_EQ(twice.run({"top_is_posted", access::load}), verdict::data_race);
}

TEST(board, its_block_is_given_back_only_after_every_use) {
  on_a_board brief(2, {{0, everyone, 1, in_slot}});
  brief.leaves = true;
  EXPECT_EQ(brief.run(), verdict::sound);
  EXPECT_EQ(brief.run({"~board", access::update}), verdict::data_race);
}

TEST(board, needs_each_release_and_acquire) {
  EXPECT_EQ(lap_of_broadcasts({"post", access::store}), verdict::data_race);
  EXPECT_EQ(lap_of_broadcasts({"has_posted", access::load}), verdict::data_race);
  EXPECT_EQ(lap_of_broadcasts({"close_round", access::store}), verdict::data_race);
  EXPECT_EQ(lap_of_broadcasts({"progress_of", access::load}), verdict::data_race);
}

}  // namespace
}  // namespace onward::memory_model
