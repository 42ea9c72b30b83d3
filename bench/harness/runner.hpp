#pragma once

#include <vector>

#include "library.hpp"

namespace onward::bench {

struct run_options {
  placement place;
  int rounds = 3;
  double case_seconds = 0.04;  ///< Spent on each case's samples, in each round.
  double patience = 30;        ///< The seconds after which a case counts as hung.
  bool verbose = false;
};

/// Builds the peers' programs and measures every point with every library, showing progress on
/// standard error. In each round the libraries take turns, so that they all meet the same drift.
/// `into` is valid throughout, so it keeps what was measured if this throws `interrupted`.
void measure(std::vector<library> libraries, const std::vector<point>& points,
             const run_options& options, results& into);

}  // namespace onward::bench
