#pragma once

// Takes the place of the product's header, and notes which cache lines its atomics lie in.

#include <atomic>
#include <cstdint>
#include <functional>

namespace onward::detail::ordering {

/// If set, it is told of each access.
inline std::function<void(std::uintptr_t line, bool writes)> on_access;

template <class T>
struct atomic : std::atomic<T> {
  [[nodiscard]] T load(std::memory_order order) const {
    note(false);
    return std::atomic<T>::load(order);
  }
  void store(T value, std::memory_order order) {
    note(true);
    std::atomic<T>::store(value, order);
  }
  T fetch_add(T value, std::memory_order order = std::memory_order_seq_cst) {
    note(true);
    return std::atomic<T>::fetch_add(value, order);
  }

 private:
  void note(bool writes) const {
    if (on_access) on_access(reinterpret_cast<std::uintptr_t>(this) / 64, writes);
  }
};

inline void light_fence() noexcept {}
inline void full_fence() noexcept {}

}  // namespace onward::detail::ordering
