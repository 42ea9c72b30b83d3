// The shared-memory ring with both ends on one core: its instructions, without the cache misses.

#include <vector>

#include "micro.hpp"
#include "shm/ring.hpp"

namespace onward::micro {
namespace {

void ring_write_and_read(benchmark::State& state) {
  constexpr std::uint32_t data_size = 1 << 18;
  struct memory {
    detail::shm::ring_memory ring;
    std::array<std::byte, data_size> data;
  };
  std::vector<memory> zeros(1);
  auto* start = reinterpret_cast<std::byte*>(zeros.data());
  detail::shm::pair_memory none;
  detail::shm::ring_writer writer(start, data_size, none);
  detail::shm::ring_reader reader(start, data_size, none);

  const auto size = static_cast<std::size_t>(state.range(0));
  const std::array<std::byte, 24> head{};
  const std::vector<std::byte> out(size);
  std::vector<std::byte> in(size);
  for ([[maybe_unused]] const auto iteration : state) {
    const bool written = writer.try_write(head, {{out.data(), size}, 0, size});
    const detail::shm::slot* frame = reader.next_frame();
    if (!written || frame == nullptr) {
      state.SkipWithError("the ring lost a frame");
      break;
    }
    reader.read(*frame, [&](detail::bytes /*head*/, detail::bytes body) {
      std::memcpy(in.data(), body.data(), body.size());
    });
    reader.release();
    benchmark::ClobberMemory();
  }
  state.SetBytesProcessed(state.iterations() * state.range(0));
}
BENCHMARK(ring_write_and_read)->Arg(8)->Arg(64)->Arg(1 << 10)->Arg(1 << 14);

}  // namespace
}  // namespace onward::micro
