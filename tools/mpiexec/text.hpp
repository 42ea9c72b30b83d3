#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "process/pmi_wire.hpp"

namespace onward::mpiexec {

using detail::pmi::to_int;
using words = std::vector<std::string>;

/// A bound on every count, so that a slip of the finger cannot exhaust memory or overflow a sum.
inline constexpr int max_ranks = 1 << 20;

inline std::optional<int> to_count(std::string_view text) {
  const auto value = to_int(text);
  return value && *value >= 1 && *value <= max_ranks ? value : std::nullopt;
}

/// The pieces between any of `separators`, without the empty ones.
inline words split(std::string_view text, std::string_view separators) {
  words pieces;
  while (!text.empty()) {
    const std::size_t end = std::min(text.find_first_of(separators), text.size());
    if (end > 0) pieces.emplace_back(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return pieces;
}

inline std::string join(const words& pieces, std::string_view separator) {
  std::string text;
  for (const std::string& piece : pieces) {
    if (&piece != pieces.data()) text += separator;
    text += piece;
  }
  return text;
}

inline std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

/// `text` in quotes, short and printable enough for a message.
inline std::string quote(std::string_view text) {
  constexpr std::size_t longest = 200;
  std::string result = "'";
  for (const char c : text.substr(0, longest)) {
    const bool control = static_cast<unsigned char>(c) < ' ' || c == '\x7f';
    result += control ? "\\x" + detail::pmi::encode({&c, 1}) : std::string(1, c);
  }
  return result + (text.size() > longest ? "...'" : "'");
}

inline bool is_one_of(std::string_view word, std::string_view choices) {
  const words all = split(choices, " ");
  return std::ranges::find(all, word) != all.end();
}

}  // namespace onward::mpiexec
