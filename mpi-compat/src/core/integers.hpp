#pragma once

// Arguments that are wider in a function's _c form. Bodies see only the wide form.

#include <mpi.h>

#include <cstdint>
#include <cstring>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/failure.hpp"

namespace onward::mpi {

/// An array argument of int, MPI_Aint or MPI_Count.
class integer_array {
 public:
  template <class T>
  integer_array(const T* first) noexcept : first_(first), wide_(sizeof(T) == sizeof(MPI_Count)) {
    static_assert(std::is_same_v<T, int> || sizeof(T) == sizeof(MPI_Count));
  }

  [[nodiscard]] MPI_Count at(std::size_t index, const char* name) const {
    const auto* bytes = &required(static_cast<const std::byte*>(first_), name);
    if (!wide_) return static_cast<const int*>(first_)[index];
    MPI_Count value = 0;
    std::memcpy(&value, bytes + index * sizeof value, sizeof value);
    return value;
  }

  [[nodiscard]] std::vector<MPI_Count> first(MPI_Count count, const char* name) const {
    std::vector<MPI_Count> values(checked_count(count));
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = at(i, name);
    return values;
  }

 private:
  const void* first_;
  bool wide_;
};

/// Stands in for a result during one call, and then stores it, or MPI_UNDEFINED if it does not fit.
template <class T>
class narrow_result {
 public:
  narrow_result(T* target, bool read_first) noexcept
      : target_(target), value_(read_first && target != nullptr ? *target : unset) {}
  narrow_result(const narrow_result&) = delete;
  ~narrow_result() {
    if (value_ != unset) *target_ = std::in_range<T>(value_) ? value_ : MPI_UNDEFINED;
  }

  MPI_Count* get() noexcept { return target_ != nullptr ? &value_ : nullptr; }

 private:
  static constexpr MPI_Count unset = std::numeric_limits<MPI_Count>::min();

  T* target_;
  MPI_Count value_;
};

}  // namespace onward::mpi
