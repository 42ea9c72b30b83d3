// Threads, children, and ranks that stop, die or leave.

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include "suite.hpp"

namespace suite {
namespace {

/// Starts a receive and a send between ranks 0 and 1.
struct exchange {
  exchange(const rank_context& me, std::size_t size, int tag = 0)
      : seed(2 * tag + 1 - me.rank),
        out(size, 2 * tag + me.rank),
        in(size),
        receive(me.world.receive(in, 1 - me.rank, tag)),
        send(me.world.send(out, 1 - me.rank, tag)) {
    receive.start();
    send.start_in_burst();
  }
  [[nodiscard]] bool done() const { return receive.done() && send.done(); }
  void finish() {
    complete(receive);
    complete(send);
    CHECK(in.holds(seed));
  }

  int seed;
  payload out;
  payload in;
  onward::receive_operation receive;
  onward::send_operation send;
};

void fork_in_flight(rank_context& me) {
  for (int round = 0; round < 4; ++round) {
    exchange large(me, 8 * mib, round);
    for (int turn = 0; turn < round * round; ++turn) me.poll();
    int status = 0;
    if (round % 2 == 1) {
      status = std::system("exit 3");
    } else if (const pid_t child = ::fork(); child == 0) {
      // Exit handlers run, except where a leak checker would miss the parent's other threads.
      sanitized ? ::_exit(3) : std::exit(3);
    } else {
      CHECK(::waitpid(child, &status, 0) == child);
    }
    CHECK(WIFEXITED(status) && WEXITSTATUS(status) == 3);
    large.finish();
  }
}

/// The progress thread connects and carries everything, in turns with the application.
void background_progress(rank_context& me) {
  for (int round = 0; round < 2; ++round) {
    std::deque<exchange> pending;
    for (const std::size_t size : {std::size_t{8}, std::size_t{8}, std::size_t{8}, 6 * mib}) {
      pending.emplace_back(me, size, static_cast<int>(pending.size()));
    }
    for (exchange& one : pending) sleep_until([&] { return one.done(); });
    for (exchange& one : pending) one.finish();
    for (int turn = 0; turn < 50; ++turn) exchange(me, 8).finish();
  }
}

/// Threads that come and go: what one leaves with the kernel must not be lost with it.
void threads(rank_context& me) {
  for (int wave = 0; wave < 3; ++wave) {
    std::vector<std::thread> workers;
    for (const int tag : {1, 2, 3}) {
      workers.emplace_back([&me, tag] {
        for (int turn = 0; turn < 30; ++turn) {
          exchange(me, turn % 10 == tag ? mib : 100, tag).finish();
        }
      });
    }
    for (std::thread& worker : workers) worker.join();
    exchange(me, 8).finish();
  }
}

/// Rank 1 is stopped before its first contact with rank 2, and with far more on its way from rank 0
/// than any buffer holds.
void stopped_rank(rank_context& me, std::chrono::milliseconds time) {
  me.open_board();
  constexpr int count = 1000;
  payload data(16 * kib, me.rank);
  if (me.rank == 1) {
    me.freeze();
    for (int index = 0; index < count; ++index) me.receive(data, 0);
    CHECK(data.holds(0));
    me.receive(data, 2);
    CHECK(data.holds(2));
    return;
  }
  me.poll_until([&] { return me.is_frozen(1); });
  std::deque<onward::send_operation> sends;
  for (int index = 0; index < (me.rank == 0 ? count : 1); ++index) {
    start(sends, me.world.send(data, 1));
  }
  if (me.rank == 0) {
    me.poll_for(time);
    CHECK(!sends.back().done());
    me.thaw(1);
  }
  complete_all(sends);
}

enum class death : std::uint8_t { before_contact, after_envelope, mid_transfer, while_awaited };

/// The others wait for rank 1, and the job must end with its name.
void killed_rank(rank_context& me, death when) {
  // A word from rank 0, by way of rank 2, shows rank 1 that all have started and can talk.
  if (me.rank != 0) me.receive(nothing, (me.rank + 1) % 3);
  if (me.rank != 1) me.send(nothing, (me.rank + 2) % 3);

  payload data(me.rank == 2 ? 0 : 32 * mib);
  if (me.rank == 2) {
    me.receive(nothing, onward::any_source);
  } else if (me.rank == 0 && when == death::while_awaited) {
    me.send(data, 1);
  } else if (me.rank == 0) {
    me.receive(data, 1);
  } else {
    auto send = me.world.send(data, 0);
    if (when == death::while_awaited) {
      auto probe = me.world.probe(0);
      complete(probe);
    }
    if (when == death::after_envelope || when == death::mid_transfer) {
      me.send(nothing, 0, 1, completion::delivered);
      send.start();
    }
    if (when == death::mid_transfer) {
      me.send(nothing, 0, 1, completion::delivered);  // Its answer follows the envelope's.
    }
    std::fputs("the victim has come to its end\n", stderr);
    std::raise(SIGKILL);
  }
  if (me.rank == 0) me.receive(nothing, 1, 2);
}

/// A rank that has begun to leave still answers those that have not.
void staggered_exit(rank_context& me) {
  std::this_thread::sleep_for((::getpid() % 4) * 1ms);
  if (me.rank != 0) me.send(nothing, me.rank - 1, 0, completion::delivered);
}

// A job that fails for another reason may name rank 1 too, but without its last words.
constexpr std::string_view names_rank_1 =
    "the victim has come to its end && rank 1[^0-9].*(SIGKILL|signal 9|died|failed)";

constexpr test_case process_table[] = {
    {"fork_in_flight", 2, fork_in_flight},
    {"background_progress", 2, background_progress, "ONWARD_BACKGROUND_PROGRESS=1"},
    {"threads", 2, threads, "", "", true},
    {"stopped_rank", 3, [](rank_context& me) { stopped_rank(me, 100ms); }},
    {"net_stopped_rank", 3, [](rank_context& me) { stopped_rank(me, 7s); },
     "ONWARD_EAGER_MEMORY=1G"},
    {"killed_before_contact", 3, [](rank_context& me) { killed_rank(me, death::before_contact); },
     "", names_rank_1},
    {"killed_after_envelope", 3, [](rank_context& me) { killed_rank(me, death::after_envelope); },
     "", names_rank_1},
    {"killed_mid_transfer", 3, [](rank_context& me) { killed_rank(me, death::mid_transfer); }, "",
     names_rank_1},
    {"killed_while_awaited", 3, [](rank_context& me) { killed_rank(me, death::while_awaited); }, "",
     names_rank_1},
    {"staggered_exit", 4, staggered_exit},
};

}  // namespace

std::span<const test_case> process_cases() { return process_table; }

}  // namespace suite
