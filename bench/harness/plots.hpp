#pragma once

#include <string>
#include <vector>

#include "summary.hpp"

namespace onward::bench {

struct plot {
  std::string file_name;
  std::string svg;
};

/// Onward against the best peer, then each case that has several sizes. Throws
/// std::runtime_error if gnuplot is missing or fails.
std::vector<plot> draw_plots(const results& run, const std::vector<row>& rows);

}  // namespace onward::bench
