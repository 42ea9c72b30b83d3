// What arrives, and in which order.

#include <sys/mman.h>

#include <algorithm>
#include <csignal>

#include <onward/layout.hpp>

#include "suite.hpp"

namespace suite {
namespace {

/// Around every size at which a transport may change its ways.
std::vector<std::size_t> boundary_sizes() {
  std::vector<std::size_t> sizes{0, 1, 7, 24, 25, 40, 41, 1000};
  for (std::size_t power = 32; power <= 256 * kib; power *= 2) {
    sizes.insert(sizes.end(), {power - 1, power, power + 1});
  }
  sizes.insert(sizes.end(), {2 * mib, 2 * mib + 1});
  return sizes;
}

void every_size(rank_context& me) {
  const int other = 1 - me.rank;
  std::uint64_t seed = 0;
  for (const std::size_t size : boundary_sizes()) {
    for (const completion level : all_levels) {
      for (const bool expected : {true, false}) {
        seed += 2;
        const payload out(size, seed + me.rank);
        payload in(size + 8, 0);
        const std::vector<std::byte> guard(in.bytes.end() - 8, in.bytes.end());

        auto receive = me.world.receive(in, other, 1);
        if (expected) {
          receive.start();
          me.send(nothing, other);
          me.receive(nothing, other);
        }
        auto send = me.world.send(out, other, 1, level);
        send.start();
        if (!expected) me.world.probe(other, 1).wait();
        complete(receive);
        complete(send);

        CHECK(receive.result().size == size && receive.result().source == other);
        CHECK(holds_pattern(std::span(in.bytes).first(size), seed + other));
        CHECK(std::ranges::equal(guard, std::span(in.bytes).last(8)));
      }
    }
  }
}

void order(rank_context& me) {
  constexpr std::size_t sizes[] = {8, 300 * kib, 0, 3000, 64 * kib, 1, 20 * kib};
  constexpr int count = 140;
  const auto size_of = [&](int index) { return sizes[index % std::size(sizes)]; };
  if (me.rank != 0) {
    std::deque<payload> data;
    std::deque<onward::send_operation> sends;
    for (int index = 0; index < count; ++index) {
      const payload& out = data.emplace_back(size_of(index), me.rank * count + index);
      auto& send = sends.emplace_back(me.world.send(out, 0, index % 5));
      index % 4 == 0 ? send.start() : send.start_in_burst();
    }
    return complete_all(sends);
  }
  std::vector<int> next(me.size);
  payload in(300 * kib);
  for (int left = count * (me.size - 1); left != 0; --left) {
    const onward::status got = me.receive(in, onward::any_source, onward::any_tag);
    const int index = next[got.source]++;
    CHECK(got.tag == index % 5 && got.size == size_of(index));
    CHECK(holds_pattern(std::span(in.bytes).first(got.size), got.source * count + index));
  }
}

/// The first round has every pair connect from both ends at once.
void all_to_all(rank_context& me) {
  for (const std::size_t size :
       {std::size_t{4}, std::size_t{0}, std::size_t{1}, 5 * kib, 130 * kib}) {
    const int burst = size <= 4 ? 40 : 2;
    const auto seed = [&](int from, int to, int index) {
      return (from * 256 + to) * burst + index;
    };
    std::deque<payload> out;
    std::deque<payload> in;
    std::deque<onward::send_operation> sends;
    std::deque<onward::receive_operation> receives;
    for (int other = 0; other < me.size; ++other) {
      for (int index = 0; index < burst; ++index) {
        const payload& data = out.emplace_back(size, seed(me.rank, other, index));
        sends.emplace_back(me.world.send(data, other)).start_in_burst();
        start(receives, me.world.receive(in.emplace_back(size), other));
      }
    }
    complete_all(sends);
    complete_all(receives);
    for (int at = 0; at < me.size * burst; ++at) {
      CHECK(receives[at].result().size == size);
      CHECK(in[at].holds(seed(at / burst, me.rank, at % burst)));
    }
  }
}

/// Two ranks talk alone long enough for a transport to favour them. A third must still be heard.
void third_voice(rank_context& me) {
  board& shared = me.open_board();
  int more = 1;
  if (me.rank == 2) {
    me.poll_until([&] { return shared.value[0] >= 100; });
    me.send(payload(100, 5), 0);
  } else if (me.rank == 1) {
    while (more != 0) {
      me.receive(bytes_of(more), 0);
      me.send(nothing, 0);
    }
  } else {
    payload in(100);
    auto interruption = me.world.receive(in, 2);
    for (interruption.start(); more != 0; ++shared.value[0]) {
      more = interruption.done() ? 0 : 1;
      me.send(bytes_of(more), 1);
      me.receive(nothing, 1);
    }
    CHECK(in.holds(5));
  }
}

void layouts(rank_context& me) {
  const onward::layout spread = onward::layout::bytes(24).resized(0, 40);
  for (const std::size_t count : {3, 700, 40'000}) {
    for (const int shapes : {1, 2, 3}) {
      const bool mine_is_spread = (shapes & (1 << me.rank)) != 0;
      payload packed(24 * count, me.rank == 0 ? count + shapes : 0);
      payload wide(40 * count);
      const onward::mutable_buffer view = spread.view(wide.bytes.data(), count);
      const onward::mutable_buffer mine = mine_is_spread ? view : packed;
      if (me.rank == 0) {
        onward::copy(std::as_const(packed), view);
        me.send(mine, 1);
      } else {
        CHECK(me.receive(mine, 0).size == 24 * count);
        if (mine_is_spread) onward::copy(view, packed);
        CHECK(packed.holds(count + shapes));
      }
    }
  }
}

void move_after_start(rank_context& me) {
  std::vector<onward::receive_operation> growing;
  for (int i = 0; i < 2; ++i)
    growing.emplace_back(me.world.receive(onward::mutable_buffer{})).start();
}

void truncation(rank_context& me) {
  for (const std::size_t size : {std::size_t{64}, 20 * kib, 3 * mib}) {
    for (const std::size_t room : {std::size_t{0}, size / 2}) {
      if (me.rank == 0) {
        me.send(payload(size, size), 1);
        continue;
      }
      payload in(room + 1);
      auto receive = me.world.receive(onward::mutable_buffer{in.bytes.data(), room}, 0);
      receive.wait();
      CHECK(receive.error_code() == errc::truncated && receive.result().size == room);
      CHECK(holds_pattern(std::span(in.bytes).first(room), size) && in.bytes[room] == std::byte{});
    }
  }
}

void probe(rank_context& me) {
  for (const std::size_t size : {std::size_t{16}, mib}) {
    if (me.rank == 0) {
      const payload first(size, 1);
      const payload second(size / 2, 2);
      me.receive(nothing, 1);
      std::deque<onward::send_operation> sends;
      start(sends, me.world.send(first, 1, 7));
      start(sends, me.world.send(second, 1, 7));
      complete_all(sends);
      continue;
    }
    CHECK(!me.world.probe(0, 7).try_now());
    me.send(nothing, 0);
    me.poll_until([&] { return me.world.probe().try_now(); });

    auto claim = me.world.probe(onward::any_source, onward::any_tag, onward::probe_mode::claim);
    complete(claim);
    CHECK(claim.result().source == 0 && claim.result().tag == 7 && claim.result().size == size);
    payload second(size / 2);
    me.receive(second, 0, 7);
    payload first(size);
    onward::receive_operation collect(claim.take(), first);
    complete(collect);
    CHECK(first.holds(1) && second.holds(2));
  }
}

void cancel(rank_context& me) {
  for (const std::size_t size : {std::size_t{16}, mib}) {
    payload in(size);
    if (me.rank == 1) {
      auto unwanted = me.world.receive(in, 0, 1);
      unwanted.start();
      unwanted.cancel();
      unwanted.wait();
      CHECK(unwanted.error_code() == errc::cancelled);

      me.world.probe(0, 2).wait();
      me.send(nothing, 0);
      me.receive(in, 0, 1);
      CHECK(in.holds(1));
      CHECK(!me.world.probe(0, 2).try_now());
      me.send(nothing, 0);
    } else {
      const payload withdrawn(size, 2);
      auto send = me.world.send(withdrawn, 1, 2, completion::matched);
      send.start();
      me.receive(nothing, 1);
      send.cancel();
      send.wait();
      CHECK(send.error_code() == errc::cancelled);
      me.send(payload(size, 1), 1, 1);
      me.receive(nothing, 1);
    }
  }
}

/// Whichever way each race goes, both ends must agree on it.
void cancel_race(rank_context& me) {
  for (int round = 0; round < 60; ++round) {
    payload data(round % 2 == 0 ? 16 : 200 * kib, me.rank == 0 ? round : 999);
    bool sent = false;
    if (me.rank == 0) {
      auto send = me.world.send(data, 1, 1, completion::matched);
      send.start();
      for (int turn = 0; turn < round % 7; ++turn) me.poll();
      send.cancel();
      send.wait();
      sent = !send.failed();
      CHECK(sent || send.error_code() == errc::cancelled);
      me.send(bytes_of(sent), 1);
      me.receive(nothing, 1);
    } else {
      auto receive = me.world.receive(data, 0, 1);
      if (round % 3 == 0) me.poll_for(1ms);
      receive.start();
      me.receive(bytes_of(sent), 0);
      if (!sent) receive.cancel();
      receive.wait();
      CHECK(sent ? !receive.failed() && data.holds(round)
                 : receive.error_code() == errc::cancelled);
      me.send(nothing, 0);
    }
  }
}

void read_only_buffer(rank_context& me) {
  for (const std::size_t size : {4 * kib, 32 * kib, 3 * mib}) {
    if (me.rank == 1) {
      payload in(size);
      me.receive(in, 0);
      CHECK(in.holds(size));
      continue;
    }
    void* pages = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    fill({static_cast<std::byte*>(pages), size}, size);
    CHECK(::mprotect(pages, size, PROT_READ) == 0);
    me.send({pages, size}, 1);
    ::munmap(pages, size);
  }
}

/// A checkpointer protects pages, and learns from the faults which ones change. Only a copy in user
/// space can fill such a page. Attach fails on it, whichever half of the message it is in.
void write_barrier(rank_context& me) {
  constexpr std::size_t size = 2 * mib;
  constexpr std::size_t guarded = 64 * kib;  // Whole pages, of any size.
  static void* page = nullptr;
  struct sigaction lift {};
  lift.sa_handler = [](int) { ::mprotect(page, guarded, PROT_READ | PROT_WRITE); };
  CHECK(::sigaction(SIGSEGV, &lift, nullptr) == 0);
  void* pages = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const std::span in(static_cast<std::byte*>(pages), size);

  for (const int receiver : {0, 1}) {
    if (me.rank != receiver) {
      me.send(payload(size, receiver), receiver);
      continue;
    }
    page = receiver == 0 ? in.data() : in.last(guarded).data();
    CHECK(::mprotect(page, guarded, PROT_READ) == 0);
    me.receive({pages, size}, 1 - receiver);
    CHECK(holds_pattern(in, receiver));
  }
  ::munmap(pages, size);
}

/// The receiver answers and goes away, so the half that it should read itself stays unread.
void continue_from_a_copy(rank_context& me) {
  constexpr std::size_t size = 2 * mib;
  std::atomic<int>& step = me.open_board().value[0];
  if (me.rank == 1) {
    payload in(size);
    me.receive(nothing, 0, 1);
    auto receive = me.world.receive(onward::mutable_buffer(in), 0);
    receive.start();
    me.send(nothing, 0, 1);
    sleep_until([&] { return step == 1; });
    complete(receive);
    CHECK(in.holds(7));
    return;
  }
  payload first(size, 7);
  const payload copy = first;
  auto send = me.world.send(onward::const_buffer(first), 1);
  send.start();
  me.send(nothing, 1, 1);
  me.receive(nothing, 1, 1);
  CHECK(send.continue_from(copy));
  fill(first.bytes, 8);
  step = 1;
  complete(send);
}

constexpr test_case message_table[] = {
    {"every_size", 2, every_size},
    {"order", 3, order},
    {"all_to_all", 4, all_to_all},
    {"all_to_all_16", 16, all_to_all},
    {"third_voice", 3, third_voice},
    {"layouts", 2, layouts},
    {"move_after_start", 2, move_after_start, "", "moved after it had started"},
    {"truncation", 2, truncation},
    {"probe", 2, probe},
    {"cancel", 2, cancel},
    {"cancel_race", 2, cancel_race},
    {"read_only_buffer", 2, read_only_buffer},
    {"shm_write_barrier", 2, write_barrier},
    {"shm_continue_from_a_copy", 2, continue_from_a_copy, "ONWARD_BACKGROUND_PROGRESS=0"},
};

}  // namespace

std::span<const test_case> message_cases() { return message_table; }

}  // namespace suite
