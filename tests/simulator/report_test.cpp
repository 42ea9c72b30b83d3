// What reports say, for jobs too large or too odd to start for real.

#include <algorithm>
#include <numeric>

#include <gtest/gtest.h>

#include "diagnosis/report.hpp"
#include "diagnosis/wording.hpp"
#include "simulator/witness.hpp"
#include "support/encoding.hpp"

namespace onward::simulator {
namespace {

using namespace detail::diagnosis;

/// Each rank starts the operations that `starts` gives it, and waits for them all.
program program_of(int ranks, const std::function<std::vector<instruction>(int rank)>& starts) {
  program code{{std::vector<int>(ranks)}, {}};
  std::iota(code.groups[0].begin(), code.groups[0].end(), 0);
  for (int rank = 0; rank < ranks; ++rank) {
    std::vector<instruction>& script = code.scripts.emplace_back(starts(rank));
    std::vector<std::size_t> all(script.size());
    std::iota(all.begin(), all.end(), 0);
    script.push_back({.what = action::wait_all, .targets = all});
  }
  return code;
}

std::string report_on(program code, const detail::protocol_limits& limits = {}) {
  trial t(1, std::move(code), {}, limits);
  t.run();
  const survey all = observe_all(t);
  const std::vector<int> stuck = stuck_ranks(all, t.job.size());
  std::string text = stuck.empty() ? "" : deadlock_report(all, stuck, t.job.size());
  EXPECT_LE(std::ranges::count(text, '\n'), 40) << text;
  return text;
}

/// Line breaks and indentation do not count.
testing::AssertionResult says(std::string text, std::string_view phrase) {
  const std::string original = text;
  std::ranges::replace(text, '\n', ' ');
  text.erase(
      std::unique(text.begin(), text.end(), [](char a, char b) { return a == ' ' && b == ' '; }),
      text.end());
  if (text.find(phrase) != text.npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "no \"" << phrase << "\" in:\n" << original;
}

TEST(report, folds_ranks_into_ranges) {
  EXPECT_EQ(name_ranks(std::vector{3}), "rank 3");
  EXPECT_EQ(name_ranks(std::vector{0, 2}), "ranks 0, 2");
  EXPECT_EQ(name_ranks(std::vector{0, 1, 2, 5, 7, 8}), "ranks 0-2, 5, 7-8");
  EXPECT_EQ(name_ranks(std::vector{1, 3, 5, 7, 9, 10}), "ranks 1-9 in steps of 2, 10");
}

TEST(report, a_ring_of_a_thousand_ranks_is_one_entry) {
  const std::string text = report_on(program_of(1000, [](int rank) {
    return std::vector<instruction>{{action::send, 0, (rank + 1) % 1000, 3, 4000}};
  }));
  EXPECT_TRUE(says(text, "ranks 0-999 in wait"));
  EXPECT_TRUE(says(text, "send to the next rank, tag 3, 4000 bytes, on the world communicator"));
  EXPECT_TRUE(says(text, "Sends that rely on buffering: ranks 0-999"));
}

TEST(report, a_thousand_ranks_that_all_differ_fit_a_screen) {
  const std::string text = report_on(program_of(1000, [](int rank) {
    return std::vector<instruction>{{action::receive, 0, rank * rank % 997, rank, 8}};
  }));
  EXPECT_TRUE(says(text, "ranks 8-999 in wait"));
}

TEST(report, names_the_one_rank_in_a_thousand_that_is_in_another_collective) {
  const std::string text = report_on(program_of(1000, [](int rank) {
    return std::vector<instruction>{
        {rank == 612 ? action::barrier : action::allreduce, 0, 0, 0, 8}};
  }));
  EXPECT_TRUE(says(text, "ranks 0-611, 613-999 called allreduce"));
  EXPECT_TRUE(says(text, "but rank 612 called barrier"));
}

TEST(report, a_long_queue_is_counted_and_not_listed) {
  const std::string text = report_on(
      program_of(2,
                 [](int rank) {
                   return std::vector<instruction>(500, {action::send, 0, 1 - rank, 0, 8});
                 }),
      {.eager_memory = 2000});
  EXPECT_TRUE(says(text, "ONWARD_EAGER_MEMORY"));
}

TEST(report, finds_a_near_miss_in_the_source_or_the_communicator) {
  const auto miss = [](const instruction& wanted) {
    program code = program_of(3, [&](int rank) {
      if (rank == 2) return std::vector<instruction>{};
      return std::vector{rank == 0 ? instruction{action::send, 0, 1, 7, 8} : wanted};
    });
    code.groups.push_back({0, 1});
    return report_on(code);
  };
  EXPECT_TRUE(says(miss({action::receive, 0, 2, 7, 8}),
                   "from rank 2, and holds an unreceived message from rank 0 with tag 7."));
  EXPECT_TRUE(
      says(miss({action::receive, 1, 0, 7, 8}),
           "(2 ranks, led by rank 0), and holds an unreceived message from it with tag 7 on "
           "the world communicator."));
  EXPECT_FALSE(says(miss({action::receive, 1, 0, 8, 8}), "near miss"));
}

TEST(report, a_stall_note_needs_a_resource_that_is_stuck) {
  const auto notes = [](std::size_t size, std::size_t count, bool connects) {
    program code = program_of(2, [&](int rank) {
      return std::vector<instruction>(rank == 0 ? count : 0, {action::send, 0, 1, 0, size});
    });
    trial t(1, code, {}, {.eager_memory = 2000});
    t.wires.hold_connections(!connects);
    t.run();
    const std::vector<std::string> lines = stall_notes(observe(t, 0));
    return std::accumulate(lines.begin(), lines.end(), std::string());
  };
  EXPECT_EQ(notes(4000, 1, true), "");
  EXPECT_TRUE(says(notes(8, 100, true), "ONWARD_EAGER_MEMORY"));
  EXPECT_TRUE(says(notes(8, 1, false), "to rank 1: fake: the connection has not come up"));
}

TEST(report, a_damaged_snapshot_is_refused) {
  trial t = trial::random(3, {.collective_chance = 20, .mistake_chance = 10});
  t.run();
  const std::string whole = detail::encode(observe(t, 0));
  EXPECT_EQ(detail::encode(detail::decode<snapshot>(whole)), whole);
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_THROW(detail::decode<snapshot>(whole.substr(0, size)), std::runtime_error);
  }
}

}  // namespace
}  // namespace onward::simulator
