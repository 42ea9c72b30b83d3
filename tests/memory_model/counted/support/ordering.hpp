#pragma once

// Takes the place of the product's header, and notes which cache lines its atomics lie in.

#include <atomic>
#include <cstdint>
#include <set>

namespace onward::detail::ordering {

/// If not null, every line that is loaded from is added.
inline std::set<std::uintptr_t>* loaded_lines = nullptr;

template <class T>
struct atomic : std::atomic<T> {
  [[nodiscard]] T load(std::memory_order order) const {
    if (loaded_lines != nullptr) loaded_lines->insert(reinterpret_cast<std::uintptr_t>(this) / 64);
    return std::atomic<T>::load(order);
  }
};

inline void light_fence() noexcept {}
inline void full_fence() noexcept {}

}  // namespace onward::detail::ordering
