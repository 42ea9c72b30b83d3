#include "fortran/strings.hpp"

#include <algorithm>
#include <string_view>

#include "fortran/arguments.hpp"

namespace onward::mpi::fortran {

std::string without_padding(const char* text, int length) {
  const std::string_view all(text, std::max(length, 0));
  return std::string(all.substr(0, all.find_last_not_of(' ') + 1));
}

std::string trimmed(const char* text, int length) {
  std::string rest = without_padding(text, length);
  rest.erase(0, rest.find_first_not_of(' '));
  return rest;
}

string_result::string_result(char* target, int length, int capacity)
    : target_(target),
      length_(std::max(length, 0)),
      room_(static_cast<std::size_t>(std::max(capacity, 0)) + 1, ' ') {}

string_result::~string_result() {
  const std::size_t end = room_.find('\0');
  if (end == std::string::npos) return;
  std::fill_n(target_, length_, ' ');
  room_.copy(target_, std::min(end, length_));
}

string_lists::string_lists(const char* first, int length, int rows) noexcept
    : first_(first), length_(length), rows_(std::max(rows, 0)) {}

std::string string_lists::at(std::size_t row, std::size_t column) const {
  return trimmed(first_ + (column * rows_ + row) * length_, length_);
}

// Moving a vector leaves its elements where they are, so earlier results stay valid.
char** string_lists::keep(std::vector<std::string> words) {
  std::vector<char*>& pointers = pointers_.emplace_back();
  for (std::string& word : words_.emplace_back(std::move(words))) pointers.push_back(word.data());
  pointers.push_back(nullptr);
  return pointers.data();
}

char** string_lists::heads() {
  std::vector<std::string> words(rows_);
  for (std::size_t row = 0; row < rows_; ++row) words[row] = at(row, 0);
  return keep(std::move(words));
}

char*** string_lists::lists() {
  if (rows_ == 0 || is_argvs_null(first_) || is_argv_null(first_)) return MPI_ARGVS_NULL;
  for (std::size_t row = 0; row < rows_; ++row) {
    std::vector<std::string> words;
    while (!at(row, words.size()).empty()) words.push_back(at(row, words.size()));
    lists_.push_back(keep(std::move(words)));
  }
  return lists_.data();
}

char** string_lists::list() {
  char*** all = lists();
  return all != MPI_ARGVS_NULL ? *all : MPI_ARGV_NULL;
}

}  // namespace onward::mpi::fortran
