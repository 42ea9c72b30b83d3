#pragma once

// Copies whose destination will have left the caches before anybody reads it.

#include <unistd.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <emmintrin.h>
#endif

namespace onward::detail {

/// Whether what is written now is evicted by the copying of so many more bytes. Their source passes
/// through the last cache too.
inline bool will_be_evicted(std::size_t bytes_to_follow) noexcept {
  constexpr std::size_t smallest_cache = std::size_t{2} << 20U;
  if (2 * bytes_to_follow < smallest_cache) return false;
  static const long cache = ::sysconf(_SC_LEVEL3_CACHE_SIZE);
  return cache > 0 && 2 * bytes_to_follow >= static_cast<std::size_t>(cache);
}

/// As memcpy, but it does not first fetch each line that it is about to overwrite.
inline void copy_past_caches(std::byte* to, const std::byte* from, std::size_t size) noexcept {
  std::size_t done = 0;
#if defined(__x86_64__)
  constexpr std::size_t line = 64;
  done = std::min(size, -reinterpret_cast<std::uintptr_t>(to) % line);
  std::memcpy(to, from, done);
  for (const std::size_t end = size - (size - done) % line; done != end; done += sizeof(__m128i)) {
    _mm_stream_si128(reinterpret_cast<__m128i*>(to + done),
                     _mm_loadu_si128(reinterpret_cast<const __m128i*>(from + done)));
  }
  _mm_sfence();  // A release does not order these stores.
#endif
  std::memcpy(to + done, from + done, size - done);
}

}  // namespace onward::detail
