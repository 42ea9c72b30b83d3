#pragma once

#include <cstddef>
#include <string_view>

#include "core/failure.hpp"

namespace onward::mpi {

/// Stores as much of `text` as fits in `capacity` bytes with a terminator, and returns its length.
inline int copy_text(std::string_view text, char* to, std::size_t capacity, const char* name) {
  const std::size_t length = text.copy(&required(to, name), capacity - 1);
  to[length] = '\0';
  return static_cast<int>(length);
}

inline std::string_view text_argument(const char* text, const char* name) {
  return &required(text, name);
}

}  // namespace onward::mpi
