// What all of mpiexec's files share: lines, comments, words and lists of numbers.
#pragma once

#include <functional>

#include "text.hpp"

namespace onward::mpiexec {

/// Calls `take` for each line that is not blank or a comment, however the file was saved. A line
/// that ends with a backslash goes on in the next. A failure gets "`file_name`:LINE: " before it.
void for_each_line(std::string_view contents, std::string_view file_name,
                   const std::function<void(const std::string& line)>& take);

/// A line's words up to any '#'. Blanks around '=' do not separate words.
words setting_words(std::string_view line);

/// Words as a shell would split them, with quotes, backslashes and comments, and no expansion.
words shell_words(std::string_view line);

/// "0-3,8" as its numbers, in the order written. Nothing if it is malformed.
std::optional<std::vector<int>> number_list(std::string_view text);

}  // namespace onward::mpiexec
