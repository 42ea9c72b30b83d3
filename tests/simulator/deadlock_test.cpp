// The proof of deadlock against the truth. A rank is deadlocked if it is still in the same call
// once every absent rank has come back and the whole job has come to rest.

#include <algorithm>
#include <numeric>

#include "diagnosis/report.hpp"
#include "simulator/seeds.hpp"
#include "simulator/witness.hpp"

namespace onward::simulator {
namespace {

using namespace detail::diagnosis;
using phase = execution::phase;

/// Surveys a running job without end, one rank at a time, as the control plane would: ranks move
/// on between the questions, and frozen ones do not answer.
class inspector {
 public:
  inspector(trial& suspect, std::uint64_t seed) : trial_(suspect), dice_(seed) {
    trial_.process.observer = [this](bool lull) { lull ? look_at_once() : look_slowly(); };
  }

  /// Each rank that was ever called stuck, with the instruction that it was first accused at.
  std::map<int, std::size_t> accused;
  std::vector<int> latest;
  bool accused_while_others_ran = false;
  std::function<void(const std::vector<int>& stuck)> on_lull;

 private:
  void look_slowly() {
    while (dice_.percent(40)) {
      if (unasked_.empty()) {
        const survey complete = std::exchange(current_, {});
        accuse(stuck_ranks(unchanged(previous_, complete), trial_.job.size()));
        previous_ = complete;
        unasked_.resize(trial_.job.size());
        std::iota(unasked_.begin(), unasked_.end(), 0);
        dice_.shuffle(unasked_);
      }
      const int rank = unasked_.back();
      unasked_.pop_back();
      if (!trial_.job.frozen(rank)) current_[rank] = observe(trial_, rank);
    }
  }

  void look_at_once() {
    const survey all = observe_all(trial_);
    latest = stuck_ranks(unchanged(all, all), trial_.job.size());
    accuse(latest);
    if (on_lull) on_lull(latest);
    if (!latest.empty()) {
      EXPECT_NE(deadlock_report(all, latest, trial_.job.size()).find("deadlock"),
                std::string::npos);
    }
  }

  void accuse(const std::vector<int>& stuck) {
    for (const int rank : stuck) accused.emplace(rank, trial_.process.position_of(rank).next);
    for (int rank = 0; rank < trial_.job.size() && !stuck.empty(); ++rank) {
      accused_while_others_ran |= trial_.process.position_of(rank).now == phase::away;
    }
  }

  trial& trial_;
  dice dice_;
  survey previous_;
  survey current_;
  std::vector<int> unasked_;
};

program_options faulty_program(std::uint64_t seed, int collective_chance) {
  return {.ranks = 1 + static_cast<int>(seed % 7),
          .length = 20,
          .wildcard_chance = seed % 3 == 0 ? 15 : 0,
          .cancel_chance = seed % 5 == 0 ? 5 : 0,
          .collective_chance = collective_chance,
          .mistake_chance = static_cast<int>(seed % 4)};
}

TEST(deadlock, every_one_is_found_and_no_live_rank_is_accused) {
  int runs = 0;
  int deadlocks = 0;
  int found_early = 0;
  for_each_seed(3000, [&](std::uint64_t seed) {
    trial t = trial::random(seed, faulty_program(seed, 25));
    const inspector judge(t, seed);
    EXPECT_EQ(t.run(), "") << t.code.listing();

    std::vector<int> truly_stuck;
    std::map<int, std::size_t> final_calls;
    for (int rank = 0; rank < t.job.size(); ++rank) {
      if (t.process.position_of(rank).now == phase::finished) continue;
      truly_stuck.push_back(rank);
      final_calls[rank] = t.process.position_of(rank).next;
    }
    EXPECT_EQ(judge.latest, truly_stuck) << t.code.listing();
    EXPECT_EQ(judge.accused, final_calls) << t.code.listing();
    ++runs;
    deadlocks += truly_stuck.empty() ? 0 : 1;
    found_early += judge.accused_while_others_ran ? 1 : 0;
  });
  std::printf("%d programs, %d deadlocked, %d of them found while a rank still ran\n", runs,
              deadlocks, found_early);
  if (runs < 1000) return;
  EXPECT_GT(deadlocks, runs / 5);
  EXPECT_LT(deadlocks, runs * 4 / 5);
  EXPECT_GT(found_early, deadlocks / 20);
}

/// Who would stay blocked whatever the absent ranks did, from the scripts alone.
std::vector<int> beyond_rescue(const trial& t) {
  const int ranks = t.job.size();
  std::vector<bool> free(ranks);
  const auto can_complete = [&](int rank, std::size_t index) {
    const instruction& i = t.code.scripts[rank][index];
    const std::vector<int>& group = t.code.groups[i.group];
    if (t.process.so_far().outcomes[rank][index].done != never) return true;
    if (i.peer != any_source) return static_cast<bool>(free[group[i.peer]]);
    return std::ranges::any_of(group, [&](int member) { return free[member]; });
  };
  const auto can_go_on = [&](int rank) {
    const execution::position& at = t.process.position_of(rank);
    if (at.now != phase::blocked) return at.now != phase::finished;
    const instruction& i = t.code.scripts[rank][at.next];
    const auto met = [&](std::size_t index) { return can_complete(rank, index); };
    if (i.seeks_message()) return met(at.next);
    return at.any ? std::ranges::any_of(i.targets, met) : std::ranges::all_of(i.targets, met);
  };
  for (int pass = 0; pass < ranks; ++pass) {
    for (int rank = 0; rank < ranks; ++rank) free[rank] = can_go_on(rank);
  }

  std::vector<int> stuck;
  for (int rank = 0; rank < ranks; ++rank) {
    if (!free[rank] && t.process.position_of(rank).now == phase::blocked) stuck.push_back(rank);
  }
  return stuck;
}

TEST(deadlock, one_among_some_ranks_is_found_as_soon_as_the_others_cannot_end_it) {
  for_each_seed(1000, [](std::uint64_t seed) {
    trial t = trial::random(seed, faulty_program(seed, 0));
    inspector judge(t, seed);
    judge.on_lull = [&](const std::vector<int>& stuck) {
      for (int rank = 0; rank < t.job.size(); ++rank) {
        if (t.job.frozen(rank)) return;  // Then the scripts do not tell what is in flight.
      }
      EXPECT_EQ(stuck, beyond_rescue(t)) << t.code.listing();
    };
    t.run();
  });
}

/// Rank 0 enters a barrier without waiting, and then blocks for good. Ranks 1 and 3 wait in the
/// barrier, which needs more steps of rank 0 once rank 2 has come back.
TEST(deadlock, a_stuck_rank_still_serves_its_pending_collectives) {
  const instruction join{action::barrier};
  const instruction wait_first{.what = action::wait_all, .targets = {0}};
  const instruction wait_second{.what = action::wait_all, .targets = {1}};
  const std::vector<instruction> member = {join, wait_first};
  trial t(1,
          {{{0, 1, 2, 3}},
           {{join, {action::receive, 0, 0, 0, 8}, wait_second},
            member,
            {{action::compute}, join, wait_second},
            member}},
          {}, {});
  inspector judge(t, 1);
  t.run();
  EXPECT_TRUE(judge.accused_while_others_ran);
  EXPECT_EQ(judge.accused, (std::map<int, std::size_t>{{0, 2}}));
}

}  // namespace
}  // namespace onward::simulator
