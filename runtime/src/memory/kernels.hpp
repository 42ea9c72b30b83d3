#pragma once

// The loops behind the predefined reductions. The compiler's vector types give one source for
// every instruction set, and vector code at every optimisation level.

#include <cstddef>
#include <cstring>
#include <limits>
#include <type_traits>

#include "memory/short_floats.hpp"

namespace onward::kernels {

__extension__ using int128 = __int128;
__extension__ using uint128 = unsigned __int128;
#ifdef __x86_64__
__extension__ using float128 = __float128;
#else
using float128 = long double;
#endif

/// Whether processors have vectors of it.
template <class T>
inline constexpr bool vectorises = sizeof(T) <= 8 && !std::is_class_v<T>;

/// What arithmetic on it is done in. A narrow unsigned type would be promoted to int, and its
/// product could overflow.
template <class T>
using computed_as = std::conditional_t<
    std::is_class_v<T>, float,
    std::conditional_t<std::is_unsigned_v<T> && sizeof(T) < sizeof(unsigned), unsigned, T>>;

// Each operation is written once for scalars and vectors, as left = left op right. They take
// references because passing a wide vector by value depends on the instruction set.
#define ONWARD_OPERATION(name, result)                                  \
  struct name {                                                         \
    template <class V>                                                  \
    [[gnu::always_inline]] static void apply(V& left, const V& right) { \
      left = (result);                                                  \
    }                                                                   \
  }
ONWARD_OPERATION(sum, left + right);
ONWARD_OPERATION(product, (left * right));
ONWARD_OPERATION(minimum, right < left ? right : left);
ONWARD_OPERATION(maximum, right > left ? right : left);
ONWARD_OPERATION(logical_and, ((left != 0) & (right != 0)) ? V{} + 1 : V{});
ONWARD_OPERATION(logical_or, (left | right) != 0 ? V{} + 1 : V{});
ONWARD_OPERATION(logical_xor, ((left != 0) ^ (right != 0)) ? V{} + 1 : V{});
ONWARD_OPERATION(bit_and, (left & right));
ONWARD_OPERATION(bit_or, left | right);
ONWARD_OPERATION(bit_xor, left ^ right);
#undef ONWARD_OPERATION

template <class T>
[[gnu::always_inline]] inline T load(const void* array, std::size_t offset) noexcept {
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(array) + offset, sizeof value);
  return value;
}

/// Clears the padding of an x87 long double, which would otherwise carry bytes of the stack.
template <class T>
[[gnu::always_inline]] inline void store(void* array, std::size_t offset, T value) noexcept {
  constexpr bool x87 =
      std::is_same_v<T, long double> && std::numeric_limits<long double>::digits == 64;
  constexpr std::size_t used = x87 ? 10 : sizeof value;
  std::byte* const at = static_cast<std::byte*>(array) + offset;
  std::memcpy(at, &value, used);
  if constexpr (x87) std::memset(at + used, 0, sizeof value - used);
}

/// Bytes [at, end), one scalar at a time.
template <class Op, class T>
[[gnu::always_inline]] inline void scalar_loop(const void* left, const void* right, void* out,
                                               std::size_t at, std::size_t end) noexcept {
  using wide = computed_as<T>;
  for (; at < end; at += sizeof(T)) {
    wide value = load<T>(left, at);
    Op::apply(value, wide{load<T>(right, at)});
    store(out, at, static_cast<T>(value));
  }
}

template <class Op, class T, std::size_t Width>
[[gnu::always_inline]] inline void vector_loop(const void* left, const void* right, void* out,
                                               std::size_t size) noexcept {
  using lanes [[gnu::vector_size(Width)]] = T;
  std::size_t at = 0;
  for (; at + Width <= size; at += Width) {
    lanes a;
    lanes b;
    std::memcpy(&a, static_cast<const std::byte*>(left) + at, Width);
    std::memcpy(&b, static_cast<const std::byte*>(right) + at, Width);
    Op::apply(a, b);
    std::memcpy(static_cast<std::byte*>(out) + at, &a, Width);
  }
  scalar_loop<Op, T>(left, right, out, at, size);
}

// What follows has the signature of reduction::function. An element is `Parts` scalars.

/// Every x86-64 and every 64-bit Arm processor has 16-byte vectors.
template <class Op, class T, std::size_t Parts>
void baseline(const void*, const void* left, const void* right, void* out, std::size_t count) {
  if constexpr (!vectorises<T>) {
    scalar_loop<Op, T>(left, right, out, 0, count * Parts * sizeof(T));
  } else {
    vector_loop<Op, T, 16>(left, right, out, count * Parts * sizeof(T));
  }
}

#ifdef __x86_64__
template <class Op, class T, std::size_t Parts>
[[gnu::target("avx2")]] void avx2(const void*, const void* left, const void* right, void* out,
                                  std::size_t count) {
  vector_loop<Op, T, 32>(left, right, out, count * Parts * sizeof(T));
}
#endif

template <class T>
void complex_product(const void*, const void* left, const void* right, void* out,
                     std::size_t count) {
  for (std::size_t at = 0; count != 0; --count, at += 2 * sizeof(T)) {
    const computed_as<T> a = load<T>(left, at);
    const computed_as<T> b = load<T>(left, at + sizeof(T));
    const computed_as<T> c = load<T>(right, at);
    const computed_as<T> d = load<T>(right, at + sizeof(T));
    store(out, at, static_cast<T>(a * c - b * d));
    store(out, at + sizeof(T), static_cast<T>(a * d + b * c));
  }
}

template <bool Greatest, class Value, class Index>
void location(const void*, const void* left, const void* right, void* out, std::size_t count) {
  for (std::size_t at = 0; count != 0; --count, at += sizeof(Value) + sizeof(Index)) {
    const auto a = load<Value>(left, at);
    const auto b = load<Value>(right, at);
    const auto i = load<Index>(left, at + sizeof(Value));
    const auto j = load<Index>(right, at + sizeof(Value));
    const bool take_right = a == b ? j < i : (Greatest ? b > a : b < a);
    store(out, at, take_right ? b : a);
    store(out, at + sizeof(Value), take_right ? j : i);
  }
}

template <bool Right, std::size_t Size>
void operand(const void*, const void* left, const void* right, void* out, std::size_t count) {
  const void* const kept = Right ? right : left;
  if (kept != out && count != 0) std::memcpy(out, kept, count * Size);
}

}  // namespace onward::kernels
