// No early completion: a rank freezes the moment its operation returns, and its peer must finish.

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "suite.hpp"

namespace suite {
namespace {

using std::chrono::steady_clock;

/// Completes an operation that `other` has already done its part of, or is about to. Only an
/// operation that can never finish runs out of patience, as the clock starts when `other` freezes.
void finish_alone(const rank_context& me, onward::operation& operation, int other,
                  steady_clock::duration patience = 30s) {
  if (!operation.started()) operation.start();
  std::optional<steady_clock::time_point> deadline;
  me.poll_until([&] {
    if (!deadline && me.is_frozen(other)) deadline = steady_clock::now() + patience;
    if (deadline && steady_clock::now() > *deadline) {
      fail("early completion: rank " + std::to_string(other) + " is frozen, and still needed");
    }
    return operation.done();
  });
  complete(operation);
}

void send_then_freeze(rank_context& me, int from, int to, std::size_t size, completion level) {
  payload data(size, me.rank == from ? size : 0);
  if (me.rank == from) {
    auto send = me.world.send(data, to, 0, level);
    size % 2 == 0 ? send.start() : send.start_in_burst();
    complete(send);
    std::ranges::fill(data.bytes, std::byte{});
    me.freeze();
  } else if (me.rank == to) {
    auto receive = me.world.receive(data, from);
    finish_alone(me, receive, from);
    CHECK(data.holds(size));
    me.thaw(from);
  }
  me.meet();
}

void receive_then_freeze(rank_context& me, int from, int to, std::size_t size, completion level) {
  payload data(size, me.rank == from ? size : 0);
  if (me.rank == to) {
    me.receive(data, from);
    me.freeze();
    CHECK(data.holds(size));
  } else if (me.rank == from) {
    auto send = me.world.send(data, to, 0, level);
    finish_alone(me, send, to);
    me.thaw(to);
  }
  me.meet();
}

/// None of these pairs has spoken before.
void freeze_first_message(rank_context& me) {
  me.open_board();
  send_then_freeze(me, 1, 2, 8, completion::committed);
  send_then_freeze(me, 3, 1, 9, completion::committed);
  receive_then_freeze(me, 3, 2, 8, completion::matched);
}

void freeze_each_size(rank_context& me) {
  me.open_board();
  for (const std::size_t size :
       {std::size_t{0}, std::size_t{9}, 16 * kib, 100 * kib + 1, 6 * mib}) {
    for (const completion level : all_levels) {
      send_then_freeze(me, 0, 1, size, level);
      receive_then_freeze(me, 0, 1, size, level);
    }
  }
}

enum class pressure : std::uint8_t {
  no_room,    ///< The receiver stays outside Onward, so the ring or socket fills.
  no_credit,  ///< It polls but posts no receive.
};

/// Rank 0 sends until a send has to wait, and freezes as soon as that one returns. Rank 1 takes
/// messages only to let that happen. `honest` is false to do what a faulty library would: call
/// the waiting send done.
void freeze_under(rank_context& me, pressure kind, bool honest) {
  constexpr std::size_t size = 4 * kib;
  constexpr int most = 20'000;
  constexpr int rounds = 3;
  board& shared = me.open_board();
  std::atomic<int>& stalled = shared.value[0];    // How many sends rank 0 needs taken.
  std::atomic<int>& completed = shared.value[1];  // How many it has called done.

  int count = 0;
  for (int round = 0; round < rounds; ++round) {
    for (bool waited = false; me.rank == 0 && !waited;) {
      CHECK(count < most);
      const payload data(size, count);
      auto send = me.world.send(data, 1);
      send.start();
      const auto began = steady_clock::now();
      int polls = 0;
      me.poll_until(
          [&] { return send.done() || (++polls > 200 && steady_clock::now() - began > 50ms); });
      waited = !send.done();
      ++count;
      if (waited && honest) {
        stalled = count;
        complete(send);
      }
      completed = count;
      if (waited) me.freeze();
    }
    if (me.rank == 0) continue;

    const auto receive_up_to = [&](int limit) {
      for (payload data(size); count < limit; ++count) {
        auto receive = me.world.receive(data, 0);
        finish_alone(me, receive, 0, honest ? 30s : 200ms);
        CHECK(data.holds(count));
      }
    };
    const auto needed = [&] { return stalled > count || me.is_frozen(0); };
    kind == pressure::no_room ? sleep_until(needed) : me.poll_until(needed);
    receive_up_to(stalled);
    me.poll_until([&] { return me.is_frozen(0); });
    receive_up_to(completed);
    me.thaw(0);
  }
}

void levels(rank_context& me) {
  board& shared = me.open_board();
  std::atomic<int>& step = shared.value[0];
  payload data(64, me.rank == 0 ? 1 : 0);
  if (me.rank == 1) {
    step = 1;
    sleep_until([&] { return step == 2; });
    me.poll_until([&] { return step == 3; });
    for (const int tag : {0, 1, 2}) {
      data = payload(64);
      me.receive(data, 0, tag);
      CHECK(data.holds(1));
    }
    return;
  }
  me.poll_until([&] { return step == 1; });
  std::deque<onward::send_operation> sends;
  for (const int tag : {0, 1, 2}) start(sends, me.world.send(data, 1, tag, all_levels[tag]));

  // The peer is outside Onward. Where only it can take a frame, nothing is committed yet.
  const bool needs_peer = std::getenv("SUITE_COMMIT_NEEDS_PEER") != nullptr;
  if (!needs_peer) complete(sends[0]);
  me.poll_for(30ms);
  CHECK(sends[0].done() != needs_peer && !sends[1].done() && !sends[2].done());
  step = 2;
  complete(sends[0]);
  complete(sends[1]);  // It polls.
  me.poll_for(30ms);
  CHECK(!sends[2].done());
  step = 3;
  complete(sends[2]);  // It receives.
}

/// Accepted bytes survive the close, though their sender leaves with input that it never read.
void leave_at_once(rank_context& me) {
  constexpr int count = 200;
  if (me.rank == 0) {
    for (int index = 0; index < count; ++index) me.send(payload(4 * kib, index), 1);
    return;
  }
  me.world.probe(0).wait();
  me.send(payload(100), 0, 9);
  for (int index = 0; index < count; ++index) {
    payload in(4 * kib);
    me.receive(in, 0);
    CHECK(in.holds(index));
  }
}

#define NO_HELPER "ONWARD_BACKGROUND_PROGRESS=0"

constexpr test_case completion_table[] = {
    {"freeze_first_message", 4, freeze_first_message, NO_HELPER},
    {"freeze_each_size", 2, freeze_each_size, NO_HELPER},
    {"freeze_without_room", 2, [](rank_context& me) { freeze_under(me, pressure::no_room, true); },
     NO_HELPER " ONWARD_EAGER_MEMORY=1G"},
    {"freeze_without_credit", 2,
     [](rank_context& me) { freeze_under(me, pressure::no_credit, true); },
     NO_HELPER " ONWARD_EAGER_MEMORY=128K"},
    {"freeze_catches_a_cheat", 2,
     [](rank_context& me) { freeze_under(me, pressure::no_room, false); },
     NO_HELPER " ONWARD_EAGER_MEMORY=1G", "early completion: rank 0 is frozen"},
    {"levels", 2, levels, NO_HELPER},
    {"leave_at_once", 2, leave_at_once, NO_HELPER},
};

#undef NO_HELPER

}  // namespace

std::span<const test_case> completion_cases() { return completion_table; }

}  // namespace suite
