#pragma once

// Floating-point numbers of 16 bits, which not every compiler has. They compute as float. That has
// more than twice their digits, so a sum or a product that is rounded back is correctly rounded.

#include <bit>
#include <cstdint>

namespace onward::kernels {

/// `value` / 2^`shift`, to the nearest, and to even in a tie.
constexpr std::uint32_t shift_rounding(std::uint32_t value, unsigned shift) noexcept {
  return (value + (1U << (shift - 1)) - 1 + (value >> shift & 1U)) >> shift;
}

/// IEEE 754's binary16.
struct float16 {
  float16() = default;
  explicit float16(float value) noexcept {
    const auto whole = std::bit_cast<std::uint32_t>(value);
    bits = static_cast<std::uint16_t>((whole >> 16U & 0x8000U) | magnitude_of(whole & 0x7FFFFFFFU));
  }

  operator float() const noexcept {
    const std::uint32_t rest = bits & 0x7FFFU;
    const float magnitude =
        rest < 0x400U
            ? static_cast<float>(rest) * 0x1p-24F
            : std::bit_cast<float>((rest << 13U) + (rest < infinity ? rebias : 2 * rebias));
    return (bits & 0x8000U) != 0 ? -magnitude : magnitude;
  }

  std::uint16_t bits;

 private:
  static constexpr std::uint32_t infinity = 0x7C00;
  static constexpr std::uint32_t rebias = (127U - 15U) << 23U;

  static std::uint32_t magnitude_of(std::uint32_t single) noexcept {
    const std::uint32_t exponent = single >> 23U;
    if (single > 0x7F800000U) return infinity | 0x200U;
    if (exponent > 127 + 15) return infinity;
    if (exponent > 127 - 15) return shift_rounding(single - rebias, 13);
    if (exponent < 127 - 25) return 0;
    return shift_rounding((single & 0x7FFFFFU) | 0x800000U, 126 - exponent);
  }
};

/// The upper half of a float.
struct bfloat16 {
  bfloat16() = default;
  explicit bfloat16(float value) noexcept {
    const auto whole = std::bit_cast<std::uint32_t>(value);
    const bool is_nan = (whole & 0x7FFFFFFFU) > 0x7F800000U;
    bits = static_cast<std::uint16_t>(is_nan ? whole >> 16U | 0x40U : shift_rounding(whole, 16));
  }

  operator float() const noexcept { return std::bit_cast<float>(std::uint32_t{bits} << 16U); }

  std::uint16_t bits;
};

}  // namespace onward::kernels
