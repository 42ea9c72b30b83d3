#pragma once

#include <benchmark/benchmark.h>

#include <onward/job.hpp>

namespace onward::micro {

/// The job of one rank in which the benchmarks run.
job& the_job();

/// Reports the time for one of the `count` things that each iteration does.
inline void report_each(benchmark::State& state, std::int64_t count) {
  state.counters["each"] = {
      static_cast<double>(count),
      benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

}  // namespace onward::micro
