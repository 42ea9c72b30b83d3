#pragma once

// A Fortran string has no terminator. It is padded with blanks, and its length comes after all
// other arguments: as an int or a size_t, of which the low half serves both.

#include <string>
#include <vector>

namespace onward::mpi::fortran {

std::string without_padding(const char* text, int length);
/// Also without leading blanks.
std::string trimmed(const char* text, int length);

/// Room for a C string of `capacity` characters. If the call stores one, it is copied and padded.
class string_result {
 public:
  string_result(char* target, int length, int capacity);
  string_result(const string_result&) = delete;
  ~string_result();

  char* get() noexcept { return room_.data(); }

 private:
  char* target_;
  std::size_t length_;
  std::string room_;
};

/// A length that goes in and comes out, and counts the terminator only in C.
class string_capacity {
 public:
  explicit string_capacity(int* length) noexcept
      : length_(length), size_(*length > 0 ? *length + 1 : *length) {}
  string_capacity(const string_capacity&) = delete;
  ~string_capacity() { *length_ = size_ > 0 ? size_ - 1 : size_; }

  int* get() noexcept { return &size_; }

 private:
  int* length_;
  int size_;
};

/// A matrix of strings with `rows` rows, each of which is one program's command or arguments.
class string_lists {
 public:
  string_lists(const char* first, int length, int rows) noexcept;

  /// The first string of each row.
  char** heads();
  /// Each row up to its first blank string, or MPI_ARGVS_NULL.
  char*** lists();
  /// The only row, or MPI_ARGV_NULL.
  char** list();

 private:
  [[nodiscard]] std::string at(std::size_t row, std::size_t column) const;
  char** keep(std::vector<std::string> words);

  const char* first_;
  int length_;
  std::size_t rows_;
  std::vector<std::vector<std::string>> words_;
  std::vector<std::vector<char*>> pointers_;
  std::vector<char**> lists_;
};

}  // namespace onward::mpi::fortran
