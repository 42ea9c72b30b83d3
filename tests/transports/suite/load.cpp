// Many messages, and large ones.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

#include <onward/window.hpp>

#include "suite.hpp"

namespace suite {
namespace {

/// A matched transfer must not depend on room that unmatched messages hold.
void matched_passes_unmatched(rank_context& me) {
  constexpr int count = 600;
  payload large(4 * mib, me.rank == 0 ? 1 : 0);
  payload small(8 * kib, me.rank == 0 ? 2 : 0);
  if (me.rank == 0) {
    std::deque<onward::send_operation> sends;
    start(sends, me.world.send(large, 1, 1));
    for (int index = 0; index < count; ++index) start(sends, me.world.send(small, 1, 2));
    start(sends, me.world.send(nothing, 1, 3));
    return complete_all(sends);
  }
  me.receive(nothing, 0, 3);
  me.receive(large, 0, 1);
  CHECK(large.holds(1));
  for (int index = 0; index < count; ++index) me.receive(small, 0, 2);
  CHECK(small.holds(2));
}

void sends_before_receives(rank_context& me) {
  constexpr int count = 16;
  const payload out(4 * mib, me.rank);
  std::deque<payload> in;
  std::deque<onward::send_operation> sends;
  std::deque<onward::receive_operation> receives;
  for (int index = 0; index < count; ++index) start(sends, me.world.send(out, 1 - me.rank));
  for (int index = 0; index < count; ++index) {
    start(receives, me.world.receive(in.emplace_back(4 * mib), 1 - me.rank));
  }
  complete_all(sends);
  complete_all(receives);
  for (const payload& data : in) CHECK(data.holds(1 - me.rank));
}

/// Seven ranks send `total` bytes, in pieces small enough to go eagerly, to one that waits for
/// something else: the message that each sends last.
void flood(rank_context& me, std::size_t total) {
  constexpr std::size_t size = 16 * kib;
  const std::size_t each = total / size / (me.size - 1) + 1;
  payload data(size, me.rank);
  if (me.rank != 0) {
    me.receive(nothing, 0);
    std::deque<onward::send_operation> sends;
    for (std::size_t index = 0; index < each; ++index) {
      sends.emplace_back(me.world.send(data, 0, 1)).start_in_burst();
    }
    me.send(nothing, 0, 2);
    return complete_all(sends);
  }

  const std::size_t before = memory_figure("VmRSS");
  for (int other = 1; other < me.size; ++other) me.send(nothing, other);
  for (int other = 1; other < me.size; ++other) me.receive(nothing, other, 2);
  const std::size_t growth = memory_figure("VmRSS") - before;
  std::printf("the receiver grew by %.1f MiB\n", static_cast<double>(growth) / mib);
  // A sanitizer's own records would count too.
  if constexpr (!sanitized) CHECK(growth <= 32 * mib);

  std::deque<payload> in(64, payload(size));
  for (std::size_t left = each * (me.size - 1); left != 0;) {
    std::deque<onward::receive_operation> receives;
    for (; left != 0 && receives.size() < in.size(); --left) {
      start(receives, me.world.receive(in[receives.size()], onward::any_source, 1));
    }
    complete_all(receives);
    for (std::size_t at = 0; at < receives.size(); ++at) {
      CHECK(in[at].holds(receives[at].result().source));
    }
  }
}

/// Message i has tag i. They are asked for from the last, but a wildcard tag takes the oldest.
void reverse(rank_context& me, int count) {
  std::vector<int> values(count, -1);
  if (me.rank == 0) {
    std::deque<onward::send_operation> sends;
    for (int index = 0; index < count; ++index) {
      values[index] = index;
      sends.emplace_back(me.world.send(bytes_of(values[index]), 1, index)).start_in_burst();
    }
    return complete_all(sends);
  }
  me.world.probe(0, count - 1).wait();
  std::deque<onward::receive_operation> receives;
  std::vector<int> expected;
  for (int oldest = 0, newest = count - 1, turn = 0; oldest <= newest; ++turn) {
    const bool any_tag = turn % 10 == 3;
    expected.push_back(any_tag ? oldest++ : newest--);
    start(receives, me.world.receive(bytes_of(values[turn]), turn % 3 == 0 ? onward::any_source : 0,
                                     any_tag ? onward::any_tag : expected.back()));
  }
  complete_all(receives);
  CHECK(values == expected);
}

void too_many_unmatched(rank_context& me) {
  if (me.rank == 0) {
    for (int index = 0; index < 2000; ++index) me.send(nothing, 1, 1);
    me.send(nothing, 1, 2);
  } else {
    me.receive(nothing, 0, 2);
  }
}

/// Gigabytes of addresses over little memory. One window is mapped again and again, except around
/// the places where a narrow length or offset would go wrong: those pages are their own.
class vast_buffer {
 public:
  explicit vast_buffer(std::size_t size) : size_(size) {
    const int file = ::memfd_create("window", MFD_CLOEXEC);
    CHECK(::ftruncate(file, window) == 0);
    base_ = map(nullptr, size + window, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
    for (std::size_t at = window; at < size; at += window) {
      if (is_own(at)) continue;
      common_ = map(base_ + at, window, MAP_SHARED | MAP_FIXED | MAP_POPULATE, file);
    }
    ::close(file);
  }
  ~vast_buffer() { ::munmap(base_, size_ + window); }
  vast_buffer(const vast_buffer&) = delete;
  vast_buffer& operator=(const vast_buffer&) = delete;

  [[nodiscard]] onward::mutable_buffer whole() const { return {base_, size_}; }

  /// Calls visit(bytes, seed) for each distinct part.
  template <class Visitor>
  void for_each_part(Visitor visit) const {
    visit(std::span(common_, window), 1);
    for (std::size_t at = 0; at < size_; at += window) {
      if (is_own(at)) visit(std::span(base_ + at, std::min(window, size_ - at)), at);
    }
  }

 private:
  static constexpr std::size_t window = 2 * mib;

  static bool is_own(std::size_t at) { return (at + window) % (1024 * mib) <= window; }
  static std::byte* map(void* at, std::size_t size, int flags, int file) {
    void* placed = ::mmap(at, size, PROT_READ | PROT_WRITE, flags, file, 0);
    CHECK(placed != MAP_FAILED);
    return static_cast<std::byte*>(placed);
  }

  std::size_t size_;
  std::byte* base_;
  std::byte* common_ = nullptr;
};

void vast_message(rank_context& me, std::size_t size) {
  const vast_buffer data(size);
  if (me.rank == 0) {
    data.for_each_part(fill);
    me.send(data.whole(), 1);
  } else {
    CHECK(me.receive(data.whole(), 0).size == size);
    data.for_each_part([](auto part, std::uint64_t seed) { CHECK(holds_pattern(part, seed)); });
  }
}

/// For a `ulimit -f` of 64 MiB, which a few of these windows would use up.
void windows_in_turn(rank_context& me) {
  for (int turn = 0; turn != 40; ++turn) {
    const bool too_large = turn == 1;
    const std::size_t size = (too_large ? 40 : 8) * mib;
    onward::window shared;
    onward::routine opening = shared.allocate_shared(me.world, size);
    opening.wait();
    CHECK(opening.failed() == too_large);
    if (too_large) continue;
    CHECK(std::exchange(shared.address(me.rank)[size - 1], std::byte{1}) == std::byte{0});
    onward::routine closing = shared.close();
    complete(closing);
  }
}

constexpr test_case load_table[] = {
    {"matched_passes_unmatched", 2, matched_passes_unmatched, "ONWARD_EAGER_MEMORY=1M"},
    {"sends_before_receives", 2, sends_before_receives},
    {"flood", 8, [](rank_context& me) { flood(me, 64 * mib); }},
    {"reverse_30000", 2, [](rank_context& me) { reverse(me, 30'000); }},
    {"too_many_unmatched", 2, too_many_unmatched, "ONWARD_MAX_UNMATCHED=1000",
     "raise ONWARD_MAX_UNMATCHED"},
    {"shm_windows_in_turn", 2, windows_in_turn},
    {"large_flood", 8, [](rank_context& me) { flood(me, 1024 * mib); }},
    {"large_reverse_100000", 2, [](rank_context& me) { reverse(me, 100'000); }},
    {"large_2_gib", 2, [](rank_context& me) { vast_message(me, 2048 * mib + 100); }},
    {"large_4_gib", 2, [](rank_context& me) { vast_message(me, 4096 * mib + 1); }},
};

}  // namespace

std::span<const test_case> load_cases() { return load_table; }

}  // namespace suite
