// The text of the PMI-1 protocol, shared by the rank's side and by mpiexec. It makes no system
// calls, so that it can be fuzzed.
#pragma once

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

namespace onward::detail::pmi {

/// The longest line that every launcher takes, with its newline and a terminator.
inline constexpr std::size_t portable_line_length = 1024;

/// The longest line that we take. A request to spawn carries whole command lines.
inline constexpr std::size_t max_line_length = std::size_t{1} << 20;

/// The longest port or service name.
inline constexpr std::size_t longest_name = 4096;

/// The abstract socket where Onward's mpiexec awaits a rank whose PMI_FD a wrapper has closed.
inline constexpr const char* door_variable = "PMI_ONWARD_SOCKET";
/// The process that leads the process group of mpiexec's ranks.
inline constexpr const char* guard_name = "onward-guard";

inline std::optional<int> to_int(std::string_view text) {
  int value = 0;
  const char* last = text.data() + text.size();
  const auto [end, error] = std::from_chars(text.data(), last, value);
  if (error != std::errc{} || end != last) return std::nullopt;
  return value;
}

/// An abort code as an exit status. Only eight bits survive, and failure must stay failure.
inline int exit_status(int code) { return code != 0 && (code & 0xff) == 0 ? 1 : code & 0xff; }

/// The value of `key` in a line of `key=value` words, whose order varies between launchers.
inline std::optional<std::string_view> field(std::string_view line, std::string_view key) {
  while (!line.empty()) {
    const std::string_view word = line.substr(0, line.find(' '));
    if (word.size() > key.size() && word.starts_with(key) && word[key.size()] == '=') {
      return word.substr(key.size() + 1);
    }
    line.remove_prefix(std::min(line.size(), word.size() + 1));
  }
  return std::nullopt;
}

inline std::optional<int> int_field(std::string_view line, std::string_view key) {
  const auto text = field(line, key);
  return text ? to_int(*text) : std::nullopt;
}

/// Values may hold neither spaces nor '=', so bytes travel as hexadecimal digits.
inline std::string encode(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string text;
  text.reserve(bytes.size() * 2);
  for (const char c : bytes) {
    text += digits[static_cast<unsigned char>(c) >> 4];
    text += digits[static_cast<unsigned char>(c) & 0xf];
  }
  return text;
}

inline std::optional<std::string> decode(std::string_view text) {
  if (text.size() % 2 != 0) return std::nullopt;
  std::string bytes;
  for (; !text.empty(); text.remove_prefix(2)) {
    unsigned char byte = 0;
    const char* last = text.data() + 2;
    if (std::from_chars(text.data(), last, byte, 16).ptr != last) return std::nullopt;
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

inline std::optional<std::string> bytes_field(std::string_view line, std::string_view key) {
  const auto text = field(line, key);
  return text ? decode(*text) : std::nullopt;
}

/// Cuts a byte stream into lines.
class line_reader {
 public:
  void feed(std::string_view bytes) { pending_ += bytes; }

  /// The next whole line, without its newline. Throws if it is longer than max_line_length.
  std::optional<std::string> next() {
    const std::size_t end = pending_.find('\n');
    if (std::min(end, pending_.size()) > max_line_length) {
      throw std::runtime_error("a PMI line is longer than " + std::to_string(max_line_length) +
                               " bytes");
    }
    if (end == std::string::npos) return std::nullopt;
    std::string line = pending_.substr(0, end);
    pending_.erase(0, end + 1);
    return line;
  }

 private:
  std::string pending_;
};

}  // namespace onward::detail::pmi
