// The registration cache's own work. With no adapter, registering is a stand-in that costs one
// allocation, so a real miss adds the driver's time to these figures.

#include <sys/mman.h>

#include "memory/registration_cache.hpp"
#include "micro.hpp"
#include "support/mapping.hpp"

namespace onward::micro {
namespace {

class cached_buffers {
 public:
  static constexpr std::size_t size = std::size_t{64} << 10;

  cached_buffers(benchmark::State& state, std::size_t count, std::size_t capacity)
      : memory_(detail::mapping::anonymous(count * size)),
        cache_([](auto, auto) { return std::make_unique<detail::registration>(); },
               {capacity * size, capacity, true}) {
    if (!detail::page_watcher()) state.SkipWithError("userfaultfd is not available");
  }

  [[nodiscard]] std::byte* at(std::size_t index) const { return memory_.data() + index * size; }
  void use(std::size_t index) {
    benchmark::DoNotOptimize(cache_.acquire({at(index), size}, detail::rights::source));
  }

 private:
  detail::mapping memory_;
  detail::registration_cache cache_;
};

/// Goes round the buffers, of which the cache holds `capacity`.
void cycle_through(benchmark::State& state, std::size_t count, std::size_t capacity) {
  cached_buffers buffers(state, count, capacity);
  std::size_t next = 0;
  for ([[maybe_unused]] const auto iteration : state) {
    buffers.use(next);
    next = next + 1 == count ? 0 : next + 1;
  }
}

void registration_hit(benchmark::State& state) { cycle_through(state, state.range(0), 1024); }
BENCHMARK(registration_hit)->Arg(1)->Arg(32)->Arg(1024);

void registration_miss_and_evict(benchmark::State& state) { cycle_through(state, 2048, 1024); }
BENCHMARK(registration_miss_and_evict);

/// The price of being watched: the discarding thread waits until the event has been read, and the
/// next miss reads the process's mappings again.
void registration_after_discard(benchmark::State& state) {
  cached_buffers buffers(state, 1, 1024);
  for ([[maybe_unused]] const auto iteration : state) {
    buffers.use(0);
    ::madvise(buffers.at(0), cached_buffers::size, MADV_DONTNEED);
  }
}
BENCHMARK(registration_after_discard)->UseRealTime();

}  // namespace
}  // namespace onward::micro
