#include "data/external32.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>

#include "data/type_maps.hpp"

namespace onward::mpi {

namespace {

static_assert(std::endian::native == std::endian::little);

#ifdef __x86_64__
__extension__ using ieee_quadruple = __float128;
#else
using ieee_quadruple = long double;
static_assert(std::numeric_limits<long double>::digits == 113);
#endif

struct number_format {
  number_kind kind;
  std::size_t size;
  std::size_t external_size;
};

/// Calls convert(format) for each number of `count` elements, until it returns false.
template <class Convert>
void each_number(const datatype_object& type, std::size_t count, Convert& convert) {
  walk_signature(type, count, [&](const datatype_object& basic, std::size_t copies) {
    const number_format format{basic.number, basic.shape.size() / basic.numbers,
                               basic.external_size / basic.numbers};
    for (copies *= basic.numbers; copies != 0; --copies) {
      if (!convert(format)) return false;
    }
    return true;
  });
}

template <class To, class From>
void convert_floating(std::byte* number) {
  From value;
  std::memcpy(&value, number, sizeof value);
  const auto converted = static_cast<To>(value);
  std::memcpy(number, &converted, sizeof converted);
}

/// The byte with which the first `size` bytes of a little-endian integer go on.
std::byte extension_of(const std::byte* number, std::size_t size, number_kind kind) {
  const bool negative = kind == number_kind::signed_integer && number[size - 1] >= std::byte{0x80};
  return negative ? std::byte{0xFF} : std::byte{0};
}

}  // namespace

void to_external32(const const_buffer& from, std::size_t count, const datatype_object& type,
                   std::byte* to) {
  std::size_t offset = 0;
  auto convert = [&](const number_format& format) {
    std::array<std::byte, 16> storage{};
    std::byte* const number = storage.data();
    pack(from, offset, number, format.size);
    offset += format.size;
    if (format.kind == number_kind::long_double) {
      convert_floating<ieee_quadruple, long double>(number);
    }
    const std::byte extension = extension_of(number, format.external_size, format.kind);
    if (std::any_of(number + format.external_size, number + format.size,
                    [&](std::byte lost) { return lost != extension; })) {
      fail(MPI_ERR_CONVERSION,
           "a value does not fit the %zu bytes that external32 has for its type; use a type of "
           "fixed width, such as MPI_INT64_T",
           format.external_size);
    }
    to = std::reverse_copy(number, number + format.external_size, to);
    return true;
  };
  each_number(type, count, convert);
}

std::size_t from_external32(const std::byte* from, std::size_t size, const datatype_object& type,
                            const mutable_buffer& to) {
  const std::byte* const end = from + size;
  std::size_t offset = 0;
  auto convert = [&](const number_format& format) {
    if (std::cmp_less(end - from, format.external_size)) return false;
    std::array<std::byte, 16> storage{};
    std::byte* const number = storage.data();
    std::reverse_copy(from, from + format.external_size, number);
    from += format.external_size;
    std::fill(number + format.external_size, number + format.size,
              extension_of(number, format.external_size, format.kind));
    if (format.kind == number_kind::long_double) {
      convert_floating<long double, ieee_quadruple>(number);
    }
    unpack(to, offset, number, format.size);
    offset += format.size;
    return true;
  };
  each_number(type, SIZE_MAX / 2, convert);
  return offset;
}

}  // namespace onward::mpi
