#pragma once

#include <exception>

#include <onward/error.hpp>

namespace onward::detail {

/// Any exception as an error. One that is not an onward::error keeps its text.
error as_error(const std::exception_ptr& thrown, const char* operation);

/// For a failure that has no more to it than its code.
inline error plain_error(errc failure, const char* operation, int rank = error::no_peer) {
  return {failure, operation, rank, make_error_code(failure).message()};
}

/// The code under which an operation fails with this error.
inline errc code_of(const error& failure) noexcept {
  const bool ours = failure.code().category() == error_category();
  return ours ? static_cast<errc>(failure.code().value()) : errc::internal;
}

}  // namespace onward::detail
