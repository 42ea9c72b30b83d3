// The parts of the shared-memory transport that need no second process.

#include <algorithm>
#include <chrono>
#include <deque>
#include <random>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include "shm/attach_trial.hpp"
#include "shm/baton_pause.hpp"
#include "shm/ring.hpp"

namespace onward::detail::shm {
namespace {

constexpr std::uint32_t data_size = 32 * 1024;
constexpr std::uint32_t part = data_size / 64;

TEST(shuttle, an_answer_goes_where_the_question_was) {
  std::vector<std::byte> memory(data_size);
  shuttle asker(memory.data(), data_size, true);
  shuttle answerer(memory.data(), data_size, false);
  const shuttle::place question = asker.give(3 * part);
  ASSERT_NE(question, shuttle::nowhere);
  answerer.keep(question, 3 * part);
  EXPECT_EQ(answerer.give(2 * part + 1), question);
}

TEST(shuttle, one_way_traffic_uses_it_up) {
  std::vector<std::byte> memory(data_size);
  shuttle writer(memory.data(), data_size, false);
  int bodies = 0;
  while (writer.give(5 * part) != shuttle::nowhere) ++bodies;
  EXPECT_EQ(bodies, 32 / 5);
  EXPECT_NE(writer.give(2 * part), shuttle::nowhere);
  EXPECT_EQ(writer.give(1), shuttle::nowhere);
}

/// One direction of a pair, which remembers what is in flight.
struct direction {
  struct memory {
    ring_memory ring;
    std::array<std::byte, data_size> data;
  };

  direction(pair_memory& from, pair_memory& to)
      : writer(reinterpret_cast<std::byte*>(zeros.data()), data_size, from),
        reader(reinterpret_cast<std::byte*>(zeros.data()), data_size, to) {}

  std::vector<memory> zeros{1};
  ring_writer writer;
  ring_reader reader;
  std::deque<std::vector<std::byte>> in_flight;
};

struct both_directions {
  std::vector<slot> zeros{pair_memory::footprint(data_size) / sizeof(slot)};
  std::byte* start = reinterpret_cast<std::byte*>(zeros.data());
  pair_memory lower = pair_memory::over(start, data_size, true);
  pair_memory upper = pair_memory::over(start, data_size, false);
  std::array<direction, 2> ways{direction(lower, upper), direction(upper, lower)};
};

TEST(baton, carries_a_conversation_and_leaves_a_stream_to_the_ring) {
  both_directions pair;
  const auto goes_by_baton = [&](int from) {
    direction& way = pair.ways.at(from);
    EXPECT_TRUE(way.writer.try_write_short({}, nullptr, 0));
    EXPECT_EQ(pair.ways.at(1 - from).reader.next_frame(), nullptr) << "it heard itself";
    const slot* frame = way.reader.next_frame();
    if (frame != nullptr) way.reader.read(*frame, [](bytes /*head*/, bytes /*body*/) {});
    return frame == &pair.zeros[data_size / sizeof(slot)];
  };
  for (int turn = 0; turn != 5; ++turn) EXPECT_TRUE(goes_by_baton(turn % 2));
  EXPECT_FALSE(goes_by_baton(0));
  EXPECT_FALSE(goes_by_baton(0));
  EXPECT_TRUE(goes_by_baton(1));
  EXPECT_TRUE(goes_by_baton(0));
}

TEST(baton, rests_while_frames_cross_and_comes_back_for_a_conversation) {
  both_directions pair;
  int by_baton = 0;
  const auto write = [&](int from) {
    EXPECT_TRUE(pair.ways.at(from).writer.try_write_short({}, nullptr, 0));
  };
  const auto read = [&](int from) {
    ring_reader& reader = pair.ways.at(from).reader;
    const slot* frame = reader.next_frame();
    ASSERT_NE(frame, nullptr);
    by_baton += pair.lower.head.is(*frame) ? 1 : 0;
    reader.read(*frame, [](bytes /*head*/, bytes /*body*/) {});
    reader.release();
  };
  constexpr int turns = 10 * threshold::baton_rest;
  for (int turn = 0; turn != turns; ++turn) {
    for (const int from : {0, 1}) write(from);
    for (const int from : {0, 1}) read(from);
  }
  EXPECT_LE(std::exchange(by_baton, 0), 12);
  for (int turn = 0; turn != turns; ++turn) {
    write(turn % 2);
    read(turn % 2);
  }
  EXPECT_GE(by_baton, turns - 4 * threshold::baton_rest - 2);
}

TEST(ring, frames_come_whole_and_in_order_in_both_directions) {
  both_directions pair;
  std::mt19937 dice(1);
  int refusals = 0;
  for (int step = 0; step != 40'000; ++step) {
    direction& way = pair.ways.at(dice() % 2);
    const slot* frame = way.reader.next_frame();
    ASSERT_EQ(frame == nullptr, way.in_flight.empty());
    if (dice() % 2 == 0) {
      const std::size_t size = (dice() % ring_view::max_body(data_size) >> dice() % 9) + 1;
      std::vector body(size, static_cast<std::byte>(step));
      const std::array<std::byte, 24> head{};
      const bool taken = way.writer.try_write(head, {{body.data(), size}, 0, size});
      ASSERT_TRUE(taken || !way.in_flight.empty());
      if (taken) way.in_flight.push_back(std::move(body));
      refusals += taken ? 0 : 1;
    } else if (frame != nullptr) {
      bool whole = false;
      way.reader.read(*frame, [&](bytes /*head*/, bytes body) {
        whole = std::ranges::equal(body, way.in_flight.front());
      });
      if (way.in_flight.size() == 1 || dice() % 4 == 0) way.reader.release();
      ASSERT_TRUE(whole) << "at step " << step;
      way.in_flight.pop_front();
    }
  }
  EXPECT_GT(refusals, 0);
}

/// Each answer is ready after so many pauses, in turn. Returns the pause in the end.
int pause_after(baton_pause& pause, std::initializer_list<int> answers) {
  int pauses = 0;
  for (int turn = 0; turn != 4000; ++turn) {
    for (const int answer : answers) {
      pause.note_answer(true);
      pauses = pause.next();
      for (int poll = pauses; poll < answer; ++poll) pause.note_vain_poll();
    }
  }
  return pauses;
}

TEST(baton_pause, settles_on_the_quickest_answers_and_ignores_late_ones) {
  baton_pause pause;
  EXPECT_NEAR(pause_after(pause, {9}), 9, 1);
  EXPECT_NEAR(pause_after(pause, {5, 11}), 5, 1);
  EXPECT_EQ(pause_after(pause, {1000}), threshold::fewest_baton_pauses);
}

TEST(baton_pause, of_two_ranks_do_not_keep_each_other_long) {
  std::array<baton_pause, 2> ranks;
  std::array<int, 2> pauses{};
  const auto longest_after = [&](int crossing) {
    for (int turn = 0; turn != 10'000; ++turn) {
      const int rank = turn % 2;
      pauses.at(rank) = ranks.at(rank).next();
      const int answer = std::max(crossing, pauses.at(1 - rank));
      for (int poll = pauses.at(rank); poll < answer; ++poll) ranks.at(rank).note_vain_poll();
      ranks.at(rank).note_answer(pauses.at(1 - rank) < std::max(crossing, pauses.at(rank)));
    }
    return std::ranges::max(pauses);
  };
  EXPECT_NEAR(longest_after(10), 10, 1);
  EXPECT_LE(longest_after(2), 3);
}

/// A host on which each way takes a set time for a transfer.
struct timed_host {
  /// Returns how many of these transfers went by attach.
  int transfer(int count, std::size_t size = attach_trial::least_size) {
    int attached = 0;
    while (count-- != 0) {
      const bulk_way way = trial.begin(size, now);
      const bool attach = way != bulk_way::ring;
      in_halves += way == bulk_way::halves ? 1 : 0;
      now += std::chrono::microseconds(way == bulk_way::halves ? by_halves
                                       : attach                ? by_attach
                                                               : by_ring);
      trial.end(now);
      attached += attach ? 1 : 0;
    }
    return attached;
  }

  int by_ring = 0;
  int by_attach = 0;
  int by_halves = 1000;
  int in_halves = 0;
  attach_trial trial{};
  attach_trial::time_point now{};
};

TEST(attach_trial, keeps_to_the_faster_way) {
  EXPECT_GT((timed_host{300, 200}.transfer(1000)), 950);
  EXPECT_LT((timed_host{100, 300}.transfer(1000)), 50);
}

TEST(attach_trial, only_a_message_beyond_the_caches_goes_in_halves) {
  timed_host host{300, 200, 100};
  host.transfer(1000, threshold::attach_in_halves - 1);
  EXPECT_EQ(host.in_halves, 0);
  host.transfer(1000, threshold::attach_in_halves);
  EXPECT_GT(host.in_halves, 950);
}

TEST(attach_trial, follows_a_change) {
  timed_host host{100, 300};
  host.transfer(100);
  host.by_attach = 50;
  EXPECT_GT(host.transfer(200), 130);
  host.by_attach = 400;
  EXPECT_LT(host.transfer(100), 20);
}

TEST(attach_trial, one_late_peer_changes_nothing) {
  timed_host host{300, 200};
  host.transfer(10);
  host.by_attach = 1'000'000;
  host.transfer(1);
  host.by_attach = 200;
  EXPECT_EQ(host.transfer(10), 10);
}

TEST(attach_trial, each_size_has_its_own_verdict) {
  timed_host host{100, 300};
  host.transfer(10);
  std::swap(host.by_ring, host.by_attach);
  EXPECT_GE(host.transfer(10, std::size_t{1} << 40U), 8);
  std::swap(host.by_ring, host.by_attach);
  EXPECT_EQ(host.transfer(10), 0);
}

TEST(attach_trial, transfers_that_overlap_go_the_same_way) {
  attach_trial trial;
  const attach_trial::time_point now{};
  const bulk_way first = trial.begin(attach_trial::least_size, now);
  EXPECT_EQ(trial.begin(attach_trial::least_size, now), first);
  trial.end(now);
  EXPECT_EQ(trial.begin(attach_trial::least_size, now), first);
}

}  // namespace
}  // namespace onward::detail::shm
