#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace onward::bench {

/// Splits at each `separator`, and drops empty pieces.
std::vector<std::string> split(std::string_view text, char separator);

/// Turns control characters into spaces, so that text from a file cannot steer a terminal.
std::string printable(std::string text);

/// Text that stays text inside HTML or SVG.
std::string escape_markup(const std::string& text);

}  // namespace onward::bench
