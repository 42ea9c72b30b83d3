#pragma once

// The few things on the hot path that depend on the processor.

#include <cstddef>
#include <cstring>

namespace onward::detail {

/// Between two looks at a cache line that another core is about to write. Looking less often lets
/// that core keep the line long enough, and avoids a pipeline flush when it changes.
inline void relax() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

/// Asks for a line that is about to be written. On x86-64, a processor without the instruction
/// ignores it, but compilers emit it only for processors known to have it.
inline void prefetch_to_write(const void* address) noexcept {
#if defined(__x86_64__)
  asm("prefetchw (%0)" : : "r"(address));
#else
  __builtin_prefetch(address, 1);
#endif
}

/// Keeps the compiler from merging the load of `value` with a neighbour's. A load that spans two
/// recent stores waits until all earlier stores have left the core, and after a send one of those
/// is waiting for a cache line from another.
template <class T>
[[gnu::always_inline]] inline T loaded_alone(T value) noexcept {
  asm("" : "+r"(value));
  return value;
}

inline constexpr std::size_t small_copy_limit = 32;

/// memcpy for up to small_copy_limit bytes, without the call.
[[gnu::always_inline]] inline void copy_small(void* to, const void* from,
                                              std::size_t size) noexcept {
  auto* out = static_cast<std::byte*>(to);
  const auto* in = static_cast<const std::byte*>(from);
  const auto copy_both_ends = [&](std::size_t width) __attribute__((always_inline)) {
    std::memcpy(out, in, width);
    std::memcpy(out + size - width, in + size - width, width);
  };
  if (size >= 8) {
    size <= 16 ? copy_both_ends(8) : copy_both_ends(16);
  } else if (size >= 4) {
    copy_both_ends(4);
  } else if (size != 0) {
    copy_both_ends(1);
    out[size / 2] = in[size / 2];
  }
}

}  // namespace onward::detail
