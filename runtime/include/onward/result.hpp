#pragma once

#include <system_error>
#include <type_traits>
#include <utility>
#include <variant>

#include <onward/error.hpp>

namespace onward {

/// Stands for the result of an operation that has none.
using nothing = std::monostate;

/// A value, or the error that took its place.
template <class T>
class [[nodiscard]] result {
 public:
  result(T value) : held_(std::in_place_index<0>, std::move(value)) {}
  result(onward::error failure) : held_(std::in_place_index<1>, std::move(failure)) {}

  explicit operator bool() const noexcept { return held_.index() == 0; }

  /// These throw the error, if that is what it holds.
  T& operator*() {
    if (!*this) throw onward::error(error());
    return std::get<0>(held_);
  }
  const T& operator*() const { return *const_cast<result&>(*this); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }

  /// Requires that it holds no value.
  [[nodiscard]] const onward::error& error() const { return std::get<1>(held_); }
  /// Zero if it holds a value.
  [[nodiscard]] std::error_code code() const { return *this ? std::error_code{} : error().code(); }

 private:
  std::variant<T, onward::error> held_;
};

}  // namespace onward
