#include <gtest/gtest.h>

#include <algorithm>
#include <complex>
#include <cstring>
#include <vector>

#include <onward/error.hpp>
#include <onward/reduction.hpp>

#include "memory/kernels.hpp"

namespace onward {
namespace {

/// Small integers of both signs, and zeros: every type computes on them exactly.
int small_operand(std::size_t index, std::size_t salt) {
  return static_cast<int>((index * 7 + salt * (index / 3 + 1)) % 11) - 5;
}

/// Converts between int and an element, so that one body can check every type.
struct element_codec {
  scalar_type type;
  std::size_t size;
  bool is_signed;
  bool is_integer;
  void (*write)(void*, int);
  bool (*equals)(const void*, int);
};

template <class T>
element_codec codec_of(scalar_type type) {
  return {
      type,
      sizeof(T),
      std::is_signed_v<T>,
      std::is_integral_v<T>,
      [](void* at, int value) { kernels::store(at, 0, static_cast<T>(value)); },
      [](const void* at, int value) { return kernels::load<T>(at, 0) == static_cast<T>(value); }};
}

int plain_result(reduce_op op, int a, int b, bool is_signed) {
  const bool less = is_signed ? a < b : static_cast<unsigned>(a) < static_cast<unsigned>(b);
  const int results[]{a + b,    a * b, less ? a : b, less ? b : a, a && b, a || b,
                      !a != !b, a & b, a | b,        a ^ b,        0,      0,
                      b,        a};
  return results[static_cast<int>(op)];
}

/// Unaligned, at lengths around the vector widths, and into each of the three allowed outputs.
template <class Combine>
void expect_elementwise(const element_codec& codec, reduce_op op, Combine combine) {
  for (const std::size_t count : {0, 1, 3, 16, 33, 71}) {
    for (int output = 0; output < 3; ++output) {
      const std::size_t size = count * codec.size + 2;
      std::vector<char> memory(3 * size, '#');
      const auto at = [&](int array, std::size_t i) {
        return &memory[array * size + 1 + i * codec.size];
      };
      for (std::size_t i = 0; i < count; ++i) {
        codec.write(at(0, i), small_operand(i, 1));
        codec.write(at(1, i), small_operand(i, 4));
      }
      combine(at(0, 0), at(1, 0), at(output, 0), count);
      for (std::size_t i = 0; i < count; ++i) {
        const int wanted =
            plain_result(op, small_operand(i, 1), small_operand(i, 4), codec.is_signed);
        ASSERT_TRUE(codec.equals(at(output, i), wanted))
            << "type " << int(codec.type) << ", op " << int(op) << ", " << i << " of " << count;
      }
      ASSERT_EQ(*at(output, count), '#');
    }
  }
}

TEST(reduction, every_operation_on_every_number) {
  using enum scalar_type;
  for (const element_codec& codec :
       {codec_of<std::int8_t>(int8), codec_of<std::int16_t>(int16), codec_of<std::int32_t>(int32),
        codec_of<std::int64_t>(int64), codec_of<std::uint8_t>(uint8),
        codec_of<std::uint16_t>(uint16), codec_of<std::uint32_t>(uint32),
        codec_of<std::uint64_t>(uint64), codec_of<float>(float32), codec_of<double>(float64),
        codec_of<long double>(long_double)}) {
    for (int number = 0; number <= static_cast<int>(reduce_op::no_op); ++number) {
      const auto op = static_cast<reduce_op>(number);
      const std::optional<reduction> found = reduction::find(op, codec.type);
      ASSERT_EQ(found.has_value(), op <= reduce_op::maximum || op >= reduce_op::replace ||
                                       (codec.is_integer && op <= reduce_op::bit_xor));
      if (!found) continue;
      EXPECT_EQ(found->element_size(), codec.size);
      expect_elementwise(codec, op, [&](auto... operands) { found->combine(operands...); });
    }
  }
}

// A processor with AVX2 never chooses these.
TEST(reduction, the_baseline_kernels) {
  const auto check = [](const element_codec& codec, reduce_op op, reduction::function kernel) {
    expect_elementwise(codec, op, [&](auto... operands) { kernel(nullptr, operands...); });
  };
  check(codec_of<double>(scalar_type::float64), reduce_op::sum,
        kernels::baseline<kernels::sum, double, 1>);
  check(codec_of<std::int64_t>(scalar_type::int64), reduce_op::minimum,
        kernels::baseline<kernels::minimum, std::int64_t, 1>);
  check(codec_of<std::uint8_t>(scalar_type::uint8), reduce_op::logical_xor,
        kernels::baseline<kernels::logical_xor, std::uint8_t, 1>);
}

TEST(reduction, complex_numbers) {
  const std::vector<std::complex<double>> left(5, {1, 2});
  const std::vector<std::complex<double>> right(5, {3, -4});
  std::vector<std::complex<double>> out(5);
  reduction(reduce_op::sum, scalar_type::complex_float64)
      .combine(left.data(), right.data(), out.data(), 5);
  EXPECT_EQ(std::ranges::count(out, std::complex<double>(4, -2)), 5);
  reduction(reduce_op::product, scalar_type::complex_float64)
      .combine(left.data(), right.data(), out.data(), 5);
  EXPECT_EQ(std::ranges::count(out, std::complex<double>(11, 2)), 5);
}

TEST(reduction, a_tie_goes_to_the_least_index) {
  struct [[gnu::packed]] pair {
    double value;
    std::int32_t index;
  };
  const pair left[]{{1, 5}, {2, 5}, {2, 5}, {3, 5}};
  const pair right[]{{2, 6}, {2, 6}, {2, 4}, {2, 4}};
  const auto winners = [&](reduce_op op) {
    pair out[4];
    reduction(op, scalar_type::float64_int32).combine(left, right, out, 4);
    return std::vector<int>{+out[0].index, +out[1].index, +out[2].index, +out[3].index};
  };
  EXPECT_EQ(winners(reduce_op::minimum_location), (std::vector{5, 5, 4, 4}));
  EXPECT_EQ(winners(reduce_op::maximum_location), (std::vector{6, 5, 4, 5}));
}

TEST(reduction, refuses_what_is_undefined) {
  EXPECT_FALSE(reduction::find(static_cast<reduce_op>(200), scalar_type::int32));
  EXPECT_FALSE(reduction::find(reduce_op::sum, static_cast<scalar_type>(200)));
  try {
    const reduction undefined(reduce_op::bit_and, scalar_type::float64);
    ADD_FAILURE();
  } catch (const error& failure) {
    EXPECT_NE(std::strstr(failure.what(), "bit_and is not defined on float64"), nullptr);
  }
}

}  // namespace
}  // namespace onward
