#include "text_file.hpp"

#include <iconv.h>

#include <utility>

#include "failure.hpp"

namespace onward::mpiexec {
namespace {

constexpr std::string_view blanks = " \t\f\v";

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  std::string result;
  std::size_t done = 0;
  for (std::size_t at = 0; (at = text.find(from, done)) != std::string::npos;
       done = at + from.size()) {
    result.append(text, done, at - done).append(to);
  }
  text = result.append(text, done);
}

// Windows tools save UTF-16, and mark it. Other bytes stay as they are, as on a command line.
std::string as_text(std::string bytes, std::string_view file_name) {
  if (!bytes.starts_with("\xfe\xff") && !bytes.starts_with("\xff\xfe")) return bytes;
  std::string text(bytes.size() * 2, '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t unread = bytes.size();
  std::size_t room = text.size();
  iconv_t converter = ::iconv_open("UTF-8", "UTF-16");
  ::iconv(converter, &from, &unread, &to, &room);
  ::iconv_close(converter);
  if (unread != 0) {
    throw failure(std::string(file_name) + ": it is not whole UTF-16; save it as UTF-8");
  }
  return text.substr(0, text.size() - room);
}

// Whether the line goes on in the next. A backslash in a comment is part of the comment.
bool continues(const std::string& line) {
  if (!line.ends_with('\\')) return false;
  char open_quote = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (open_quote == 0 && c == '#') {
      if (blanks.find(line[i - 1]) != std::string_view::npos) return false;
      throw failure(
          "the line ends with a backslash, and its '#' may or may not start a comment; "
          "quote that word, or put a blank before the '#'");
    }
    if (c == '\\' && i + 1 == line.size()) return true;
    if (c == '\\' && open_quote != '\'') ++i;
    if (open_quote == 0 ? c == '"' || c == '\'' : c == open_quote) {
      open_quote = open_quote == 0 ? c : '\0';
    }
  }
  return false;  // The last backslash is itself escaped.
}

}  // namespace

void for_each_line(std::string_view contents, std::string_view file_name,
                   const std::function<void(const std::string&)>& take) {
  std::string text = as_text(std::string(contents), file_name);
  replace_all(text, "\xef\xbb\xbf", " ");  // Also within the text, where files were joined.
  replace_all(text, "\xc2\xa0", " ");      // The no-break space of text pasted from a web page.
  replace_all(text, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  text += "\n\n";  // A last line that ends with a backslash goes on in an empty one.

  std::string line;
  std::size_t number = 1;
  for (std::size_t start = 0; start < text.size(); ++number) {
    const std::size_t end = text.find('\n', start);
    line.append(text, start, end - start).erase(line.find_last_not_of(blanks) + 1);
    start = end + 1;
    const std::size_t first = line.find_first_not_of(blanks);
    if (first == std::string::npos || line[first] == '#') {
      line.clear();
      continue;
    }
    try {
      if (continues(line)) {
        line.back() = ' ';
      } else {
        take(std::exchange(line, {}));
      }
    } catch (const failure& cause) {
      throw failure(std::string(file_name) + ':' + std::to_string(number) + ": " + cause.what());
    }
  }
}

words setting_words(std::string_view line) {
  words result;
  for (const std::string& word : split(line.substr(0, line.find('#')), blanks)) {
    if (!result.empty() && (word.starts_with('=') || result.back().ends_with('='))) {
      result.back() += word;
    } else {
      result.push_back(word);
    }
  }
  return result;
}

words shell_words(std::string_view line) {
  words result;
  bool in_word = false;
  char open_quote = 0;
  for (std::size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (c == '\0') throw failure("the line holds a zero byte; save the file as UTF-8");
    if (open_quote == 0 && blanks.find(c) != std::string_view::npos) {
      in_word = false;
      continue;
    }
    if (c == '#' && !in_word) break;
    if (!std::exchange(in_word, true)) result.emplace_back();
    const char next = i + 1 < line.size() ? line[i + 1] : '\0';
    if (c == '\\' && next != 0 &&
        (open_quote == 0 || (open_quote == '"' && (next == '"' || next == c)))) {
      result.back() += line[++i];
    } else if (open_quote == 0 ? c == '"' || c == '\'' : c == open_quote) {
      open_quote = open_quote == 0 ? c : '\0';
    } else {
      result.back() += c;
    }
  }
  if (open_quote != 0) throw failure(quote(line) + " has a quotation mark without its partner");
  return result;
}

std::optional<std::vector<int>> number_list(std::string_view text) {
  constexpr std::size_t longest = 1 << 16;
  std::vector<int> numbers;
  for (const std::string& item : split(text, ",")) {
    const std::size_t dash = item.find('-');
    const auto first = to_int(item.substr(0, dash));
    const auto last = dash == std::string::npos ? first : to_int(item.substr(dash + 1));
    if (!first || !last || *last < *first || std::cmp_greater_equal(*last, longest) ||
        numbers.size() > longest) {
      return std::nullopt;
    }
    for (int number = *first; number <= *last; ++number) numbers.push_back(number);
  }
  return numbers.empty() ? std::nullopt : std::optional(numbers);
}

}  // namespace onward::mpiexec
