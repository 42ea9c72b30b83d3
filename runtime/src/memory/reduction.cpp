#include <onward/reduction.hpp>

#include <array>
#include <string>

#include <onward/error.hpp>

#include "memory/kernels.hpp"

namespace onward {

namespace {

constexpr std::array reduce_op_names{
    "sum",         "product", "minimum", "maximum", "logical_and",      "logical_or",
    "logical_xor", "bit_and", "bit_or",  "bit_xor", "minimum_location", "maximum_location",
    "replace",     "no_op"};

/// The kernels of one scalar type, by operation; null where the operation is undefined.
class kernel_row {
 public:
  /// Only the order depends on the sign, and unsigned arithmetic wraps without being undefined.
  template <class T, class Bits = std::make_unsigned_t<T>>
  static kernel_row integer() {
    kernel_row row = sized<sizeof(T)>();
    row.add_arithmetic<Bits, T>();
    row.add_logical<Bits>();
    row.add<kernels::bit_and, Bits>(reduce_op::bit_and);
    row.add<kernels::bit_or, Bits>(reduce_op::bit_or);
    row.add<kernels::bit_xor, Bits>(reduce_op::bit_xor);
    return row;
  }

  static kernel_row boolean() {
    kernel_row row = sized<sizeof(bool)>();
    row.add_logical<std::uint8_t>();
    return row;
  }

  template <class T>
  static kernel_row real() {
    kernel_row row = sized<sizeof(T)>();
    row.add_arithmetic<T, T>();
    return row;
  }

  template <class T>
  static kernel_row complex() {
    kernel_row row = sized<2 * sizeof(T)>();
    row.add<kernels::sum, T, 2>(reduce_op::sum);
    row.slot(reduce_op::product) = kernels::complex_product<T>;
    return row;
  }

  template <class Value, class Index>
  static kernel_row pair() {
    kernel_row row = sized<sizeof(Value) + sizeof(Index)>();
    row.slot(reduce_op::minimum_location) = kernels::location<false, Value, Index>;
    row.slot(reduce_op::maximum_location) = kernels::location<true, Value, Index>;
    return row;
  }

  [[nodiscard]] std::size_t element_size() const noexcept { return element_size_; }
  [[nodiscard]] reduction::function find(reduce_op op) const noexcept {
    const auto index = static_cast<std::size_t>(op);
    return index < kernels_.size() ? kernels_[index] : nullptr;
  }

 private:
  template <std::size_t Size>
  static kernel_row sized() {
    kernel_row row;
    row.element_size_ = Size;
    row.slot(reduce_op::replace) = kernels::operand<true, Size>;
    row.slot(reduce_op::no_op) = kernels::operand<false, Size>;
    return row;
  }

  template <class Number, class Ordered>
  void add_arithmetic() {
    add<kernels::sum, Number>(reduce_op::sum);
    add<kernels::product, Number>(reduce_op::product);
    add<kernels::minimum, Ordered>(reduce_op::minimum);
    add<kernels::maximum, Ordered>(reduce_op::maximum);
  }

  template <class T>
  void add_logical() {
    add<kernels::logical_and, T>(reduce_op::logical_and);
    add<kernels::logical_or, T>(reduce_op::logical_or);
    add<kernels::logical_xor, T>(reduce_op::logical_xor);
  }

  template <class Op, class T, std::size_t Parts = 1>
  void add(reduce_op op) {
    slot(op) = kernels::baseline<Op, T, Parts>;
#ifdef __x86_64__
    if constexpr (kernels::vectorises<T>) {
      __builtin_cpu_init();  // A static initialiser may get here before the compiler's own.
      if (__builtin_cpu_supports("avx2")) slot(op) = kernels::avx2<Op, T, Parts>;
    }
#endif
  }

  reduction::function& slot(reduce_op op) { return kernels_[static_cast<std::size_t>(op)]; }

  std::array<reduction::function, reduce_op_names.size()> kernels_{};
  std::size_t element_size_ = 0;
};

struct scalar_entry {
  const char* name;
  kernel_row row;
};

const scalar_entry* find_scalar(scalar_type type) noexcept {
  // In the order of scalar_type.
  static const scalar_entry table[]{
      {"int8", kernel_row::integer<std::int8_t>()},
      {"int16", kernel_row::integer<std::int16_t>()},
      {"int32", kernel_row::integer<std::int32_t>()},
      {"int64", kernel_row::integer<std::int64_t>()},
      {"uint8", kernel_row::integer<std::uint8_t>()},
      {"uint16", kernel_row::integer<std::uint16_t>()},
      {"uint32", kernel_row::integer<std::uint32_t>()},
      {"uint64", kernel_row::integer<std::uint64_t>()},
      {"boolean", kernel_row::boolean()},
      {"float32", kernel_row::real<float>()},
      {"float64", kernel_row::real<double>()},
      {"long_double", kernel_row::real<long double>()},
      {"complex_float32", kernel_row::complex<float>()},
      {"complex_float64", kernel_row::complex<double>()},
      {"complex_long_double", kernel_row::complex<long double>()},
      {"int16_int32", kernel_row::pair<std::int16_t, std::int32_t>()},
      {"int32_int32", kernel_row::pair<std::int32_t, std::int32_t>()},
      {"int64_int32", kernel_row::pair<std::int64_t, std::int32_t>()},
      {"float32_int32", kernel_row::pair<float, std::int32_t>()},
      {"float64_int32", kernel_row::pair<double, std::int32_t>()},
      {"long_double_int32", kernel_row::pair<long double, std::int32_t>()},
      {"float32_float32", kernel_row::pair<float, float>()},
      {"float64_float64", kernel_row::pair<double, double>()},
      {"int128", kernel_row::integer<kernels::int128, kernels::uint128>()},
      {"float16", kernel_row::real<kernels::float16>()},
      {"bfloat16", kernel_row::real<kernels::bfloat16>()},
      {"float128", kernel_row::real<kernels::float128>()},
      {"complex_float16", kernel_row::complex<kernels::float16>()},
      {"complex_float128", kernel_row::complex<kernels::float128>()},
  };
  static_assert(std::size(table) == scalar_type_count);
  const auto index = static_cast<std::size_t>(type);
  return index < std::size(table) ? &table[index] : nullptr;
}

[[noreturn]] void reject_reduction(reduce_op op, scalar_type type) {
  const auto index = static_cast<std::size_t>(op);
  const scalar_entry* const scalar = find_scalar(type);
  throw error(
      errc::invalid_argument, "reduction", error::no_peer,
      std::string(index < reduce_op_names.size() ? reduce_op_names[index] : "the operation") +
          " is not defined on " + (scalar != nullptr ? scalar->name : "the type"));
}

}  // namespace

std::optional<reduction> reduction::find(reduce_op op, scalar_type type) noexcept {
  const scalar_entry* const scalar = find_scalar(type);
  reduction found;
  if (scalar != nullptr) found.combine_ = scalar->row.find(op);
  if (found.combine_ == nullptr) return std::nullopt;
  found.element_size_ = scalar->row.element_size();
  found.commutative_ = op != reduce_op::replace && op != reduce_op::no_op;
  found.op_ = op;
  found.type_ = type;
  return found;
}

reduction::reduction(reduce_op op, scalar_type type) {
  std::optional<reduction> found = find(op, type);
  if (!found) reject_reduction(op, type);
  *this = std::move(*found);
}

}  // namespace onward
