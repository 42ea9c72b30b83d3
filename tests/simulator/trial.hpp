#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "simulator/cluster.hpp"
#include "simulator/execution.hpp"
#include "simulator/fake_fabric.hpp"
#include "simulator/matching_model.hpp"

namespace onward::simulator {

/// From no credit at all to plenty.
inline detail::protocol_limits random_limits(dice& choose) {
  return {.eager_memory = choose.one_of<std::size_t>({0, 400, 2'000, 20'000, 16'000'000})};
}

/// A program on a fake cluster, ready to run.
struct trial {
  trial(std::uint64_t seed, program written, const fake_options& wiring,
        const detail::protocol_limits& limits)
      : code(std::move(written)),
        wires(seed, wiring),
        job(code.ranks(), wires, seed + 1, limits),
        process(code, job, seed + 2) {}

  /// All else is chosen by the seed.
  static trial random(std::uint64_t seed, const program_options& options, bool lying = false) {
    dice choose(~seed);
    fake_options wiring = fake_options::random(choose);
    wiring.lies = lying;
    const detail::protocol_limits limits = random_limits(choose);
    return {seed, program::random(choose, options), wiring, limits};
  }

  /// Runs it, and returns all that went wrong, a line each.
  std::string run() {
    std::string text;
    for (const std::string& line : check_matching(code, process.run())) text += line + '\n';
    for (const std::string& line : job.complaints()) text += line + '\n';
    return text;
  }
  [[nodiscard]] bool finished() const noexcept { return process.so_far().finished; }

  program code;
  fake_fabric wires;
  cluster job;
  execution process;
};

}  // namespace onward::simulator
