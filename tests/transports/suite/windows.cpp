// One-sided access, by whichever route the transport offers. The cases named net_rdma_ need remote
// memory with atomics, and net_rdma_stopped_target a device that serves it by itself.

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>

#include <onward/collectives.hpp>
#include <onward/detail/window_access.hpp>
#include <onward/layout.hpp>
#include <onward/observe.hpp>
#include <onward/window.hpp>

#include "suite.hpp"

namespace suite {
namespace {

using onward::layout;
using onward::lock_mode;
using onward::reduce_op;
using onward::detail::request_kind;
using onward::detail::window_calls;
using word = std::int64_t;

void run(onward::routine work) { complete(work); }

std::uint64_t counted(std::string_view name) {
  const auto all = onward::counters();
  return std::ranges::find(all, name, &onward::counter_value::name)->value;
}

class test_window : public onward::window {
 public:
  test_window(const rank_context& me, std::size_t size, bool allocated)
      : given_(allocated ? 0 : size) {
    run(allocated ? allocate(me.world, size) : open(me.world, given_));
    own = {allocated ? address(me.rank) : given_.data(), size};
  }

  word fetch_and(reduce_op op, word operand, int rank, std::ptrdiff_t offset) {
    word before = 0;
    run(accumulate(bytes_of(operand), {rank, offset, sizeof(word)},
                   {op, onward::scalar_type::int64}, bytes_of(before)));
    return before;
  }
  word swap_if(word expected, word desired, int rank, std::ptrdiff_t offset) {
    word before = 0;
    run(compare_and_swap(&expected, &desired, {rank, offset, sizeof(word)}, &before));
    return before;
  }
  /// Loses counts unless the lock excludes.
  void count_under_lock(int rank, std::ptrdiff_t offset) {
    word value = 0;
    run(lock(rank, lock_mode::exclusive));
    run(get(bytes_of(value), {rank, offset, sizeof value}));
    ++value;
    launch(put(bytes_of(value), {rank, offset, sizeof value}));
    run(unlock(rank, lock_mode::exclusive));
  }
  [[nodiscard]] word own_word(std::size_t offset) const {
    word value = 0;
    std::memcpy(&value, &own[offset], sizeof value);
    return value;
  }

  std::span<std::byte> own;

 private:
  std::vector<std::byte> given_;
};

template <void (*Case)(rank_context&, test_window&)>
void on_both_kinds(rank_context& me) {
  for (const bool allocated : {true, false}) {
    test_window window(me, 3 * mib, allocated);
    Case(me, window);
    run(window.close());
  }
}

void transfers(rank_context& me, test_window& window) {
  const int next = (me.rank + 1) % me.size;
  const int previous = (me.rank + me.size - 1) % me.size;
  const auto round_trip = [&](std::size_t size, const layout* shape) {
    const payload out(size, me.rank + size);
    window.launch(window.put(out, {next, 3, size, shape}));
    run(window.fence());
    payload in(size);
    onward::pack({&window.own[3], size, shape}, 0, in.bytes.data(), size);
    CHECK(in.holds(previous + size));

    // Into every other pair of bytes.
    const layout spaced = layout::bytes(2).resized(0, 4);
    payload wide(2 * size);
    in = payload(size);
    window.launch(window.get({wide.bytes.data(), size, &spaced}, {next, 3, size, shape}));
    window.launch(window.get(in, {next, 3, size, shape}));
    run(window.fence());
    CHECK(in.holds(me.rank + size));
    onward::pack({wide.bytes.data(), size, &spaced}, 0, in.bytes.data(), size);
    CHECK(in.holds(me.rank + size));
  };
  for (const std::size_t size : {std::size_t{2}, 16 * kib + 2, mib + 2}) round_trip(size, nullptr);
  for (const auto& [rows, length] : {std::pair(3, 20'000), {40, 8}, {5000, 2}}) {
    const layout block = layout::strided(layout::bytes(length), rows, length + 5);
    round_trip(block.size(), &block);
  }
}

/// Every rank, the owner too, adds to the same integers by different operations and in different
/// shapes. Every other one is not aligned.
void atomics(rank_context& me, test_window& window) {
  constexpr word rounds = 20;
  constexpr std::ptrdiff_t stride = 12;
  constexpr std::size_t count = 600;
  const layout spaced = layout::bytes(sizeof(word)).resized(0, stride);
  const std::vector<word> ones(count, 1);
  const onward::const_buffer all_ones{ones.data(), count * sizeof(word)};
  const auto add_to_all = [&] {
    window.launch(window.accumulate(all_ones, {0, 0, all_ones.size, &spaced},
                                    {reduce_op::sum, onward::scalar_type::int64}));
  };
  add_to_all();
  for (word round = 0; round != rounds; ++round) {
    for (const std::ptrdiff_t offset : {std::ptrdiff_t{0}, stride}) {
      window.fetch_and(reduce_op::sum, 1, 0, offset);
      for (word seen = window.fetch_and(reduce_op::no_op, 0, 0, offset);;) {
        const word before = window.swap_if(seen, seen + 1, 0, offset);
        if (std::exchange(seen, before) == before) break;
      }
      window.fetch_and(reduce_op::bit_xor, word{1} << (40 + me.rank), 0, offset);
    }
  }
  add_to_all();
  run(window.fence());
  for (std::size_t i = 0; me.rank == 0 && i != count; ++i) {
    CHECK(window.own_word(i * stride) == me.size * (i < 2 ? 2 + 2 * rounds : 2));
  }
}

/// No two of these operations commute, and nothing waits between them.
void update_order(rank_context& me, test_window& window) {
  constexpr int rounds = 40;
  const onward::remote_buffer target{(me.rank + 1) % me.size, 8, sizeof(word)};
  const word three = 3;
  const std::array<std::int32_t, 2> halves{5, 7};
  word expected = 0;
  for (int round = 0; round != rounds; ++round) {
    for (const reduce_op op : {reduce_op::sum, reduce_op::product, reduce_op::bit_xor}) {
      const onward::reduction how(op, onward::scalar_type::uint64);
      window.launch(window.accumulate({&three, sizeof three}, target, how));
      how.combine(&expected, &three, &expected, 1);
    }
    const onward::reduction by_halves(reduce_op::sum, onward::scalar_type::uint32);
    window.launch(window.accumulate({&halves, sizeof halves}, target, by_halves));
    by_halves.combine(&expected, &halves, &expected, halves.size());
  }
  CHECK(window.fetch_and(reduce_op::replace, -1, target.rank, target.offset) == expected);
  run(window.fence());
  CHECK(window.own_word(target.offset) == -1);
}

void locks(rank_context& me, test_window& window) {
  constexpr word rounds = 20;
  for (word round = 0; round != rounds; ++round) {
    window.count_under_lock(0, 0);
    std::array<word, 2> seen{};
    run(window.lock(0, lock_mode::shared));
    for (word& value : seen) run(window.get(bytes_of(value), {0, 0, sizeof value}));
    run(window.unlock(0, lock_mode::shared));
    CHECK(seen[0] == seen[1] && seen[0] > round);
  }
  run(onward::barrier(me.world));
  run(window.lock(0, lock_mode::shared));
  run(onward::barrier(me.world));  // All hold it at once.
  run(window.unlock(0, lock_mode::shared));
  run(window.fence());
  CHECK(me.rank != 0 || window.own_word(0) == rounds * me.size);
}

/// All that needs nothing from rank 0's processor.
void passive_access(rank_context& me, test_window& window, bool stop_the_target,
                    std::string_view route) {
  static board& shared = me.open_board();
  std::atomic<int>& finished = shared.value[0];
  const std::uint64_t messages = counted("message_accesses");
  if (me.rank == 0 && stop_the_target) me.freeze();
  if (me.rank != 0) {
    me.poll_until([&] { return !stop_the_target || me.is_frozen(0); });
    const payload out(100 * kib, me.rank);
    payload in(out.bytes.size());
    const onward::remote_buffer place{0, me.rank * std::ssize(in.bytes), in.bytes.size()};
    run(window.lock(0, lock_mode::shared));
    window.launch(window.put(out, place));
    run(window.flush(0));
    run(window.get(in, place));
    CHECK(in.holds(me.rank));
    window.fetch_and(reduce_op::sum, 1, 0, 0);
    CHECK(window.swap_if(-1, 0, 0, 0) > 0);
    run(window.unlock(0, lock_mode::shared));
    for (int round = 0; round != 5; ++round) window.count_under_lock(0, 8);
    CHECK(counted("message_accesses") == messages && counted(route) != 0);
    if (++finished % (me.size - 1) == 0 && stop_the_target) me.thaw(0);
  }
  run(window.fence());
  CHECK(me.rank != 0 ||
        (window.own_word(0) == me.size - 1 && window.own_word(8) == 5 * (me.size - 1)));
}

void without_messages(rank_context& me, test_window& window) {
  passive_access(me, window, false, "rdma_accesses");
}
void stopped_target(rank_context& me, test_window& window) {
  passive_access(me, window, true, "rdma_accesses");
}
void stopped_neighbour(rank_context& me) {
  test_window window(me, mib, false);
  passive_access(me, window, true, "attach_accesses");
  run(window.close());
}

/// More small accesses than one batch holds, of every kind, with long ones between them.
void mixed_batches(rank_context& me, test_window& window, int rank) {
  constexpr word count = 1000;
  const onward::reduction sum(reduce_op::sum, onward::scalar_type::int64);
  const auto issue = [&](const onward::detail::window_access& access) {
    window_calls::issue(window, access, onward::call_site::here());
  };
  const auto cell = [&](word index, std::size_t words = 1) {
    return onward::remote_buffer{rank, 8 * (me.rank * 2 * count + index), 8 * words};
  };
  const std::vector<word> ones(count * 3 / 4, 1);
  std::vector<word> values(count);
  std::vector<word> seen(count);
  for (word i = 0; i != count; ++i) {
    issue({request_kind::put, cell(count + i), bytes_of(values[i] = i)});
    const std::size_t words = i % 100 == 0 ? ones.size() : 1;
    issue(onward::detail::accumulation({ones.data(), 8 * words}, cell(0, words), sum, {}));
    issue(onward::detail::accumulation({ones.data(), 8}, cell(0), sum, bytes_of(seen[i])));
  }
  run(window.flush(rank));
  for (word i = 0; i != count; ++i) CHECK(seen[i] == 2 * i + 1);
  for (word i = 0; i != count; ++i) {
    issue({request_kind::get, cell(count + i * 7 % count), {}, bytes_of(seen[i])});
  }
  run(window.flush_local());
  for (word i = 0; i != count; ++i) CHECK(seen[i] == i * 7 % count);
}

void batches(rank_context& me, test_window& window) {
  mixed_batches(me, window, (me.rank + 1) % me.size);
  run(window.fence());
}

void batches_to_a_stopped_rank(rank_context& me) {
  test_window window(me, mib, false);
  me.open_board();
  if (me.rank == 0) {
    me.freeze();
  } else {
    sleep_until([&] { return me.is_frozen(0); });
    mixed_batches(me, window, 0);
    me.thaw(0);
  }
  run(window.close());
}

/// No flush follows, so the poll must send it.
void lone_put(rank_context& me, test_window& window) {
  const word one = 1;
  const onward::remote_buffer cell{1 - me.rank, 0, sizeof one};
  window_calls::issue(window, {request_kind::put, cell, {&one, sizeof one}}, {});
  me.poll_until([&] { return window.fetch_and(reduce_op::no_op, 0, me.rank, 0) == 1; });
}

void stopped_dynamic(rank_context& me) {
  onward::window window;
  run(window.open_dynamic(me.world));
  std::array<word, 3> cells{5, 6, 7};
  for (word& cell : cells) CHECK(window.attach(std::as_writable_bytes(std::span(&cell, 1))));
  CHECK(window.detach(&cells[1]));
  auto first = reinterpret_cast<std::ptrdiff_t>(cells.data());
  run(onward::broadcast(me.world, bytes_of(first), 0));
  me.open_board();
  if (me.rank == 0) {
    me.freeze();
  } else {
    sleep_until([&] { return me.is_frozen(0); });
    word value = 0;
    run(window.get(bytes_of(value), {0, first, sizeof value}));
    run(window.put(bytes_of(value), {0, first + 16, sizeof value}));
    run(window.flush(0));
    onward::routine stray = window.get(bytes_of(value), {0, first + 8, sizeof value});
    stray.start();
    me.thaw(0);
    stray.wait();
    CHECK(stray.error_code() == errc::invalid_argument);
  }
  run(window.close());
  CHECK(me.rank != 0 || cells == (std::array<word, 3>{5, 6, 5}));
}

/// The kernel writes the first page and fails at the second, which its owner's handler then opens.
void update_over_a_protected_page(rank_context& me) {
  static const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  static auto* const memory = static_cast<std::byte*>(
      ::mmap(nullptr, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  ::mprotect(memory + page, page, PROT_READ);
  std::signal(SIGSEGV,
              [](int /*signal*/) { ::mprotect(memory + page, page, PROT_READ | PROT_WRITE); });
  onward::window window;
  run(window.open(me.world, {memory, 2 * page}));
  const std::vector<word> ones(2 * page / sizeof(word), 1);
  run(window.accumulate({ones.data(), 2 * page}, {1 - me.rank, 0, 2 * page},
                        {reduce_op::sum, onward::scalar_type::int64}));
  run(window.close());
  CHECK(std::memcmp(memory, ones.data(), 2 * page) == 0);
}

/// The holder of a lock waits for a message from the rank that waits for the lock.
void lock_deadlock(rank_context& me) {
  test_window window(me, 8, true);
  if (me.rank == 0) run(window.lock(0, lock_mode::exclusive));
  run(onward::barrier(me.world));
  if (me.rank == 0) me.receive(nothing, 1);
  run(window.lock(0, lock_mode::exclusive));
}

constexpr test_case window_table[] = {
    {"window_transfers", 3, on_both_kinds<transfers>},
    {"window_atomics", 4, on_both_kinds<atomics>},
    {"window_update_order", 3, on_both_kinds<update_order>},
    {"window_locks", 4, on_both_kinds<locks>},
    {"window_batches", 3, on_both_kinds<batches>},
    {"window_lone_put", 2, on_both_kinds<lone_put>},
    {"shm_window_stopped_target", 3, stopped_neighbour},
    {"shm_window_stopped_batches", 2, batches_to_a_stopped_rank},
    {"shm_window_stopped_dynamic", 2, stopped_dynamic},
    {"shm_window_protected_page", 2, update_over_a_protected_page},
    {"net_rdma_without_messages", 3, on_both_kinds<without_messages>},
    {"net_rdma_stopped_target", 3, on_both_kinds<stopped_target>},
    {"net_rdma_lock_deadlock", 2, lock_deadlock, "ONWARD_PATIENCE_MS=200", "lock .*window 1"},
};

}  // namespace

std::span<const test_case> window_cases() { return window_table; }

}  // namespace suite
