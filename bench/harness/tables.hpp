#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "summary.hpp"

namespace onward::bench {

struct table {
  std::vector<std::vector<std::string>> lines;  ///< The first is the heading.
  std::size_t text_columns = 0;                 ///< On the left. The others hold figures.
  std::vector<std::string> notes;
};

/// A line for each row and a column for each library.
table result_table(const results& run, const std::vector<row>& rows);

/// How each of Onward's figures changed from one run to another.
table change_table(const results& before, const results& after);

/// For a terminal.
std::string to_text(const table& t);

/// A line for each row and library.
std::string to_csv(const results& run, const std::vector<row>& rows);

}  // namespace onward::bench
