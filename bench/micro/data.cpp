// Packing and reductions.

#include <vector>

#include <onward/layout.hpp>
#include <onward/reduction.hpp>

#include "micro.hpp"

namespace onward::micro {
namespace {

constexpr std::size_t packed_bytes = 1 << 16;

void copy_through(benchmark::State& state, const layout& shape, bool packing) {
  const std::size_t count = packed_bytes / shape.size();
  std::vector<std::byte> spread(shape.footprint(count).size);
  std::vector<std::byte> packed(count * shape.size());
  const mutable_buffer view = shape.view(spread.data(), count);
  for ([[maybe_unused]] const auto iteration : state) {
    if (packing) {
      pack(view, 0, packed.data(), packed.size());
    } else {
      unpack(view, 0, packed.data(), packed.size());
    }
    benchmark::ClobberMemory();
  }
  state.SetBytesProcessed(state.iterations() * std::ssize(packed));
}

/// Runs of the given length with gaps as long, as in the rows of a matrix block.
void strided(benchmark::State& state, bool packing) {
  const auto run = static_cast<std::size_t>(state.range(0));
  copy_through(state, layout::strided(layout::bytes(run), packed_bytes / run, 2 * state.range(0)),
               packing);
}
BENCHMARK_CAPTURE(strided, pack, true)->Arg(4)->Arg(8)->Arg(64)->Arg(1024);
BENCHMARK_CAPTURE(strided, unpack, false)->Arg(4)->Arg(8)->Arg(64)->Arg(1024);

/// An array of structures with padding between their members.
void structures(benchmark::State& state, bool packing) {
  const layout word = layout::bytes(4);
  const layout::field fields[] = {{0, 1, &word}, {8, 6, &word}, {40, 1, &word}};
  copy_through(state, layout::concatenated(fields).resized(0, 48), packing);
}
BENCHMARK_CAPTURE(structures, pack, true);
BENCHMARK_CAPTURE(structures, unpack, false);

void combine(benchmark::State& state, reduce_op op, scalar_type type) {
  const reduction kernel(op, type);
  const std::size_t count = state.range(0) / kernel.element_size();
  const std::vector<std::byte> right(state.range(0));
  std::vector<std::byte> left(state.range(0));
  for ([[maybe_unused]] const auto iteration : state) {
    kernel.combine(left.data(), right.data(), left.data(), count);
    benchmark::ClobberMemory();
  }
  state.SetBytesProcessed(state.iterations() * state.range(0));
}
BENCHMARK_CAPTURE(combine, sum_float64, reduce_op::sum, scalar_type::float64)
    ->Arg(8)
    ->Arg(1 << 14)
    ->Arg(1 << 20);
BENCHMARK_CAPTURE(combine, maximum_int32, reduce_op::maximum, scalar_type::int32)->Arg(1 << 14);
BENCHMARK_CAPTURE(combine, xor_uint8, reduce_op::bit_xor, scalar_type::uint8)->Arg(1 << 14);
BENCHMARK_CAPTURE(combine, maximum_location, reduce_op::maximum_location,
                  scalar_type::float64_int32)
    ->Arg(1 << 14);

}  // namespace
}  // namespace onward::micro
