#pragma once

#include <mpi.h>

#include <span>
#include <stdexcept>
#include <string>

namespace onward::mpi {

/// An MPI error on its way to the entry point, which adds the rank and the call to its text.
class failure : public std::runtime_error {
 public:
  failure(int code, const std::string& cause) : std::runtime_error(cause), code_(code) {}
  [[nodiscard]] int code() const noexcept { return code_; }

 private:
  int code_;
};

/// Throws a failure of this MPI_ERR_ class. The text gives the cause and, if it can, the cure.
[[noreturn, gnu::cold, gnu::format(printf, 2, 3)]] void fail(int code, const char* format, ...);

/// What a pointer argument points to, which must be something.
template <class T>
T& required(T* argument, const char* name) {
  if (argument == nullptr) fail(MPI_ERR_ARG, "the argument '%s' is a null pointer", name);
  return *argument;
}

inline std::size_t checked_count(MPI_Count count) {
  if (count < 0) fail(MPI_ERR_COUNT, "the count %lld is negative", static_cast<long long>(count));
  return static_cast<std::size_t>(count);
}

/// An array argument, which may be null only if it is empty.
template <class T>
std::span<T> array_argument(T* first, MPI_Count count, const char* name) {
  if (checked_count(count) != 0) required(first, name);
  return {first, static_cast<std::size_t>(count)};
}

}  // namespace onward::mpi
