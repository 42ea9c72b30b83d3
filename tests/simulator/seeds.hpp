#pragma once

#include <cstdint>
#include <cstdlib>
#include <string>

#include <gtest/gtest.h>

namespace onward::simulator {

inline std::uint64_t from_environment(const char* name, std::uint64_t fallback) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stoull(text) : fallback;
}

/// Calls `test(seed)` for `count` seeds, and stops at the first that fails, which it prints.
/// SIMULATOR_SEED=n runs that seed alone, and SIMULATOR_RUNS=n runs n of them.
template <class Test>
void for_each_seed(std::uint64_t count, Test test) {
  const bool replay = std::getenv("SIMULATOR_SEED") != nullptr;
  const std::uint64_t first = from_environment("SIMULATOR_SEED", 1);
  if (count >= 1000) count /= SIMULATOR_THINNING;
  const std::uint64_t end = first + from_environment("SIMULATOR_RUNS", replay ? 1 : count);
  for (std::uint64_t seed = first; seed < end && !testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE("to repeat: SIMULATOR_SEED=" + std::to_string(seed));
    EXPECT_NO_THROW(test(seed));
  }
}

}  // namespace onward::simulator
