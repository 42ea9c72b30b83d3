#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

#include <onward/detail/config.hpp>

namespace onward {

enum class reduce_op : std::uint8_t {
  sum,
  product,
  minimum,
  maximum,
  logical_and,
  logical_or,
  logical_xor,
  bit_and,
  bit_or,
  bit_xor,
  minimum_location,  ///< On pairs: the least value, with the least index among equals.
  maximum_location,  ///< On pairs: the greatest value, with the least index among equals.
  replace,           ///< The right operand.
  no_op,             ///< The left operand.
};

enum class scalar_type : std::uint8_t {
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  boolean,
  float32,
  float64,
  long_double,
  complex_float32,
  complex_float64,
  complex_long_double,
  // Pairs of a value and an index. They are packed: no padding follows either member.
  int16_int32,
  int32_int32,
  int64_int32,
  float32_int32,
  float64_int32,
  long_double_int32,
  float32_float32,
  float64_float64,
  // Numbers that C++20 has no name for.
  int128,
  float16,
  bfloat16,
  float128,
  complex_float16,
  complex_float128,
};
inline constexpr std::size_t scalar_type_count =
    static_cast<std::size_t>(scalar_type::complex_float128) + 1;

/// An associative way to combine packed elements of one size.
class ONWARD_API reduction {
 public:
  /// Has the contract of combine().
  using function = void (*)(const void* context, const void* left, const void* right, void* out,
                            std::size_t count);

  /// Nothing yet: it may only be assigned to, or tested.
  reduction() = default;

  /// A predefined reduction. Throws error (invalid_argument) where find() would find none.
  reduction(reduce_op op, scalar_type type);

  /// The user's own. Copies share `context`, so it lives as long as any operation needs it.
  reduction(function kernel, std::shared_ptr<const void> context, std::size_t element_size,
            bool commutative) noexcept
      : combine_(kernel),
        context_(std::move(context)),
        element_size_(element_size),
        commutative_(commutative),
        calls_user_code_(true) {}

  /// The predefined reduction, unless the operation is undefined on the type or either value is
  /// out of range. Both may come straight from the wire.
  static std::optional<reduction> find(reduce_op op, scalar_type type) noexcept;

  explicit operator bool() const noexcept { return combine_ != nullptr; }

  [[nodiscard]] std::size_t element_size() const noexcept { return element_size_; }
  [[nodiscard]] bool commutative() const noexcept { return commutative_; }
  /// If so, combine() may throw, and only the application's own threads may call it.
  [[nodiscard]] bool calls_user_code() const noexcept { return calls_user_code_; }
  /// The name of a predefined reduction, which means the same on every rank.
  [[nodiscard]] reduce_op op() const noexcept { return op_; }
  [[nodiscard]] scalar_type type() const noexcept { return type_; }

  /// out[i] = left[i] op right[i] for `count` packed elements. `left` stands for the lower ranks,
  /// or for the target of an accumulate. `out` is one of the operands or overlaps neither, and no
  /// pointer need be aligned. A predefined reduction gives the same bits on every processor of one
  /// architecture, however an array is split among calls; only which of two NaNs survives is open.
  void combine(const void* left, const void* right, void* out, std::size_t count) const {
    combine_(context_.get(), left, right, out, count);
  }

 private:
  function combine_ = nullptr;
  std::shared_ptr<const void> context_;
  std::size_t element_size_ = 0;
  bool commutative_ = false;
  bool calls_user_code_ = false;
  reduce_op op_{};
  scalar_type type_{};
};

}  // namespace onward
