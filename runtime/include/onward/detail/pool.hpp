#pragma once

#include <cstddef>
#include <vector>

#include <onward/detail/config.hpp>

namespace onward::detail {

/// Coroutine frames come from free lists, so a steady program does not allocate for them.
ONWARD_API void* allocate_frame(std::size_t size);
ONWARD_API void release_frame(void* frame, std::size_t size) noexcept;

struct pooled {
  static void* operator new(std::size_t size) { return allocate_frame(size); }
  static void operator delete(void* frame, std::size_t size) noexcept {
    release_frame(frame, size);
  }
};

template <class T>
struct pool_allocator {
  using value_type = T;

  pool_allocator() = default;
  template <class Other>
  pool_allocator(pool_allocator<Other> /*other*/) noexcept {}
  bool operator==(const pool_allocator&) const = default;

  static T* allocate(std::size_t count) {
    return static_cast<T*>(allocate_frame(count * sizeof(T)));
  }
  static void deallocate(T* items, std::size_t count) noexcept {
    release_frame(items, count * sizeof(T));
  }
};

/// For a list that lasts one call, and comes from the same free lists.
template <class T>
using pooled_list = std::vector<T, pool_allocator<T>>;

}  // namespace onward::detail
