#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "results.hpp"

namespace onward::bench {

/// How far apart the two ranks' cores were. A hypervisor may move them at any moment, and that
/// changes every time more than the choice of library does.
enum class core_state : std::uint8_t {
  unknown,  ///< Not measured: more ranks than two, two hosts, or a case that takes seconds.
  near,
  far,
  mixed,  ///< All samples together, when the libraries had no state in common.
};
const char* to_text(core_state value);

/// One library's samples in one state.
struct cell {
  const measurement* source = nullptr;  ///< Null if the library was not asked.
  std::size_t count = 0;                ///< 0 if it failed, or has too few samples in this state.
  double median = 0;
  double lower_quartile = 0;
  double upper_quartile = 0;
  std::map<int, double> round_medians;
};

/// A ratio of medians, and the range that it takes over single rounds.
struct ratio {
  double value;
  double least;
  double greatest;
};

struct row {
  point where;
  std::string unit;
  core_state state;
  std::vector<cell> cells;  ///< In the order of results::libraries.
  /// Onward against the best peer. It is left out if a peer that works has no figure here, since
  /// that one might have been the best.
  std::optional<ratio> against_best = {};
  std::size_t best_peer = 0;
};

/// The rows point into `run`.
std::vector<row> summarise(const results& run);

}  // namespace onward::bench
