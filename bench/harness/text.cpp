#include "text.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace onward::bench {

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  while (!text.empty()) {
    const std::size_t length = std::min(text.find(separator), text.size());
    if (length > 0) pieces.emplace_back(text.substr(0, length));
    text.remove_prefix(std::min(length + 1, text.size()));
  }
  return pieces;
}

std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, ' ');
  return text;
}

std::string escape_markup(const std::string& text) {
  std::string escaped;
  for (const char c : printable(text)) {
    const bool special = std::string_view("<>&\"'").find(c) != std::string_view::npos;
    escaped += special ? fmt::format("&#{};", static_cast<int>(c)) : std::string(1, c);
  }
  return escaped;
}

}  // namespace onward::bench
