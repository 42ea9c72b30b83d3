// Error classes and codes, and their texts.

#include <algorithm>
#include <string>
#include <vector>

#include "core/entry.hpp"
#include "core/errors.hpp"
#include "core/text.hpp"

namespace onward::mpi {
namespace {

constexpr int removed_code = -1;

struct added_code {
  int error_class;  // Or `removed_code`.
  std::string text;
};
std::vector<added_code> added_codes;  // The first is MPI_ERR_LASTCODE + 1.

/// Requires the critical section.
added_code& added_code_for(int code) {
  if (code <= MPI_ERR_LASTCODE || code > last_error_code() ||
      added_codes[code - MPI_ERR_LASTCODE - 1].error_class == removed_code) {
    fail(MPI_ERR_ARG, "%d is not an error code that %s", code,
         find_error_class(code) != nullptr ? "the program added" : "exists");
  }
  return added_codes[code - MPI_ERR_LASTCODE - 1];
}

/// Requires the critical section.
void remove_added_code(int code, bool is_class) {
  added_code& entry = added_code_for(code);
  if ((entry.error_class == code) != is_class) {
    fail(MPI_ERR_ARG, "%d is an error %s", code,
         is_class ? "code, not a class" : "class, not a code");
  }
  if (!entry.text.empty())
    fail(MPI_ERR_OTHER, "%d still has a string; call MPI_Remove_error_string first", code);
  if (is_class && std::ranges::count(added_codes, code, &added_code::error_class) > 1) {
    fail(MPI_ERR_OTHER, "the class %d still has codes; call MPI_Remove_error_code first", code);
  }
  entry.error_class = removed_code;
  while (!added_codes.empty() && added_codes.back().error_class == removed_code)
    added_codes.pop_back();
}

}  // namespace

int last_error_code() {
  const critical_section guard(at_any_level);
  return MPI_ERR_LASTCODE + static_cast<int>(added_codes.size());
}

void mpi_error_class(int code, int& result) {
  const critical_section guard(at_any_level);
  result = find_error_class(code) != nullptr ? code : added_code_for(code).error_class;
}

void mpi_error_string(int code, char* text, int& length) {
  std::string message;
  if (const error_class* known = find_error_class(code)) {
    message = latest_error_message(code);
    if (message.empty()) message = std::string(known->meaning) + " (" + known->name + ")";
  } else {
    const critical_section guard(at_any_level);
    message = added_code_for(code).text;
  }
  length = copy_text(message, text, MPI_MAX_ERROR_STRING, "string");
}

void mpi_add_error_class(int& result) {
  const critical_section guard(at_any_level);
  added_codes.push_back({result = last_error_code() + 1, {}});
}

void mpi_add_error_code(int of_class, int& code) {
  const critical_section guard(at_any_level);
  if (find_error_class(of_class) == nullptr && added_code_for(of_class).error_class != of_class) {
    fail(MPI_ERR_ARG, "%d is an error code, not a class", of_class);
  }
  added_codes.push_back({of_class, {}});
  code = last_error_code();
}

void mpi_add_error_string(int code, const char* text) {
  const critical_section guard(at_any_level);
  added_code_for(code).text = text_argument(text, "string");
}

void mpi_remove_error_class(int error_class) {
  const critical_section guard(at_any_level);
  remove_added_code(error_class, true);
}

void mpi_remove_error_code(int code) {
  const critical_section guard(at_any_level);
  remove_added_code(code, false);
}

void mpi_remove_error_string(int code) {
  const critical_section guard(at_any_level);
  added_code_for(code).text.clear();
}

}  // namespace onward::mpi
