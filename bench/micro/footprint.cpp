// What the native API takes from the heap: for each message, and for each waiting coroutine.
// Run it on two ranks. It fails if a message allocates, or a coroutine takes 1 KiB.

#include <malloc.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <new>

#include <onward/onward.hpp>

namespace {

thread_local std::size_t allocations = 0;

constexpr int rounds = 10'000;
constexpr int window = 64;
constexpr int coroutines = 100'000;

onward::task<> ping_pong(onward::communicator world) {
  double value = 0;
  for (int turn = 0; turn < 2 * rounds; ++turn) {
    if (turn % 2 == world.rank()) {
      co_await world.send(value, 1 - world.rank());
    } else {
      co_await world.receive(value);
    }
  }
}

onward::task<> stream(onward::communicator world) {
  std::array<double, window> values{};
  onward::scope burst;
  for (int round = 0; round < rounds / window; ++round) {
    for (double& value : values) {
      if (world.rank() == 0) burst.spawn(world.send(value, 1));
      if (world.rank() == 1) burst.spawn(world.receive(value, 0));
    }
    co_await burst.join();
    co_await onward::barrier(world);
  }
}

/// The free lists fill up to the most that was ever in use at once, so it takes the least of a few
/// runs.
std::size_t allocations_of(onward::task<> (*pattern)(onward::communicator),
                           const onward::communicator& world) {
  std::size_t least = SIZE_MAX;
  for (int run = 0; run < 5; ++run) {
    const std::size_t before = allocations;
    onward::run(pattern(world));
    least = std::min(least, allocations - before);
  }
  return least;
}

onward::task<> await_message(onward::communicator self, int tag) {
  int value = 0;
  co_await self.receive(value, 0, tag);
}

std::size_t heap_in_use() {
  const struct mallinfo2 heap = ::mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

onward::task<std::size_t> bytes_for_each_waiting(onward::communicator self) {
  onward::scope waiting;
  const std::size_t before = heap_in_use();
  for (int tag = 0; tag < coroutines; ++tag) waiting.spawn(await_message(self, tag));
  const std::size_t each = (heap_in_use() - before) / coroutines;
  for (int tag = 0; tag < coroutines; ++tag) co_await self.send(tag, 0, tag);
  co_await waiting.join();
  co_return each;
}

}  // namespace

void* operator new(std::size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}

int main() {
  const onward::job job;
  if (job.world().size() != 2) {
    std::fputs("onward-footprint needs two ranks: start it with mpiexec -n 2\n", stderr);
    return 2;
  }
  const std::size_t in_ping_pong = allocations_of(ping_pong, job.world());
  const std::size_t in_stream = allocations_of(stream, job.world());
  const std::size_t bytes = onward::run(bytes_for_each_waiting(job.self()));
  std::printf(
      "rank %d: %zu allocations in a ping-pong and %zu in a stream of %d messages; %zu bytes "
      "for each of %d waiting coroutines\n",
      job.world().rank(), in_ping_pong, in_stream, rounds, bytes, coroutines);
  // A count of 0 would mean that the library does not use this operator new.
  return allocations != 0 && in_ping_pong + in_stream == 0 && bytes < 1024 ? 0 : 1;
}
