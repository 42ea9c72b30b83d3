// Matching at depths that rise tenfold, with messages that a rank sends to itself. The time for
// each should stay level.

#include <vector>

#include "micro.hpp"

namespace onward::micro {
namespace {

/// Starts `count` operations on one side, then finishes the other side one by one in reverse.
template <class Start, class Finish>
void meet_in_reverse(benchmark::State& state, Start start, Finish finish) {
  const auto count = static_cast<int>(state.range(0));
  std::vector<decltype(start(0))> pending;
  pending.reserve(count);
  for ([[maybe_unused]] const auto iteration : state) {
    for (int tag = 0; tag < count; ++tag) pending.emplace_back(start(tag)).start();
    the_job().poll();
    for (int tag = count - 1; tag >= 0; --tag) finish(tag).wait();
    for (auto& op : pending) op.wait();
    pending.clear();
  }
  report_each(state, count);
}

void match_posted(benchmark::State& state, int source) {
  const communicator& self = the_job().self();
  const std::uint64_t out = 1;
  std::uint64_t in = 0;
  meet_in_reverse(
      state,
      [&](int tag) {
        return self.receive({&in, sizeof in}, source, tag);
      },
      [&](int tag) {
        return self.send({&out, sizeof out}, 0, tag);
      });
}
BENCHMARK_CAPTURE(match_posted, one_source, 0)->RangeMultiplier(10)->Range(1, 100'000);
BENCHMARK_CAPTURE(match_posted, any_source, any_source)->RangeMultiplier(10)->Range(1, 100'000);

void match_unexpected(benchmark::State& state) {
  const communicator& self = the_job().self();
  const std::uint64_t out = 1;
  std::uint64_t in = 0;
  meet_in_reverse(
      state,
      [&](int tag) {
        return self.send({&out, sizeof out}, 0, tag);
      },
      [&](int tag) {
        return self.receive({&in, sizeof in}, 0, tag);
      });
}
BENCHMARK(match_unexpected)->RangeMultiplier(10)->Range(1, 100'000);

}  // namespace
}  // namespace onward::micro
