#pragma once

#include <string>
#include <vector>

#include "plots.hpp"
#include "tables.hpp"

namespace onward::bench {

/// One page that needs no other file, no network and no script.
std::string to_html(const results& run, const table& figures, const std::vector<plot>& plots);

}  // namespace onward::bench
