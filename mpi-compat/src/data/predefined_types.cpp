#include <algorithm>
#include <limits>

#include "core/entry.hpp"
#include "data/type_maps.hpp"

namespace onward::mpi {

namespace {

struct basic_type {
  std::uint8_t size;
  std::uint8_t alignment;
  std::uint8_t external_size;
  std::optional<scalar_type> scalar;
  number_kind number = number_kind::unsigned_bits;
  std::uint8_t numbers = 1;
};

template <class T>
constexpr basic_type integer_type(std::uint8_t external_size = sizeof(T)) {
  constexpr scalar_type narrowest = std::is_signed_v<T> ? scalar_type::int8 : scalar_type::uint8;
  return {sizeof(T), alignof(T), external_size,
          static_cast<scalar_type>(static_cast<int>(narrowest) + __builtin_ctz(sizeof(T))),
          std::is_signed_v<T> ? number_kind::signed_integer : number_kind::unsigned_bits};
}

template <class T>
constexpr basic_type floating_type(scalar_type scalar, std::uint8_t numbers = 1) {
  constexpr bool extended = std::is_same_v<T, long double>;
  return {static_cast<std::uint8_t>(numbers * sizeof(T)),
          alignof(T),
          static_cast<std::uint8_t>(numbers * (extended ? 16 : sizeof(T))),
          scalar,
          extended ? number_kind::long_double : number_kind::unsigned_bits,
          numbers};
}

constexpr basic_type bool_type{1, 1, 1, scalar_type::boolean};
constexpr basic_type float_type = floating_type<float>(scalar_type::float32);
constexpr basic_type double_type = floating_type<double>(scalar_type::float64);
constexpr basic_type long_double_type = floating_type<long double>(scalar_type::long_double);
constexpr basic_type float_complex_type = floating_type<float>(scalar_type::complex_float32, 2);
constexpr basic_type double_complex_type = floating_type<double>(scalar_type::complex_float64, 2);
constexpr basic_type long_double_complex_type =
    floating_type<long double>(scalar_type::complex_long_double, 2);

/// For numbers that C++ has no type for.
constexpr basic_type sized_type(std::uint8_t each, scalar_type scalar, std::uint8_t numbers = 1) {
  const std::uint8_t size = each * numbers;
  return {size, each, size, scalar, number_kind::unsigned_bits, numbers};
}

constexpr basic_type half_type = sized_type(2, scalar_type::float16);
constexpr basic_type half_complex_type = sized_type(2, scalar_type::complex_float16, 2);

void define_type(MPI_Datatype handle, const char* name, type_map map) {
  map.committed = true;
  const auto type = make_ref<datatype_object>(std::move(map));
  type->name = name;
  predefine(handle, type);
}

struct named_pair {
  MPI_Datatype value;
  MPI_Datatype index;
  MPI_Datatype pair;
};
std::vector<named_pair> named_pairs;

void define_pair(MPI_Datatype handle, const char* name, MPI_Datatype value, MPI_Datatype index,
                 std::optional<scalar_type> scalar) {
  const datatype_object& second = type_of(index);
  const auto offset = std::max(type_of(value).shape.size(), second.alignment);
  const type_field fields[]{{0, 1, &type_of(value)},
                            {static_cast<std::ptrdiff_t>(offset), 1, &second}};
  type_map map = structure_of(fields);
  map.scalar = scalar;
  define_type(handle, name, std::move(map));
  named_pairs.push_back({value, index, handle});
}

void define_basic_types() {
  struct entry {
    MPI_Datatype handle;
    const char* name;
    basic_type type;
  };
#define ONWARD_NAMED(handle) handle, #handle
  // The busiest come first, as they are then found fastest.
  const entry entries[]{
      {ONWARD_NAMED(MPI_BYTE), integer_type<unsigned char>()},
      {ONWARD_NAMED(MPI_DOUBLE), double_type},
      {ONWARD_NAMED(MPI_INT), integer_type<int>()},
      {ONWARD_NAMED(MPI_CHAR), integer_type<char>()},
      {ONWARD_NAMED(MPI_FLOAT), float_type},
      {ONWARD_NAMED(MPI_LONG), integer_type<long>(4)},
      {ONWARD_NAMED(MPI_LONG_LONG_INT), integer_type<long long>()},
      {ONWARD_NAMED(MPI_PACKED), integer_type<unsigned char>()},
      {ONWARD_NAMED(MPI_SIGNED_CHAR), integer_type<signed char>()},
      {ONWARD_NAMED(MPI_UNSIGNED_CHAR), integer_type<unsigned char>()},
      {ONWARD_NAMED(MPI_WCHAR), integer_type<std::make_unsigned_t<wchar_t>>(2)},
      {ONWARD_NAMED(MPI_SHORT), integer_type<short>()},
      {ONWARD_NAMED(MPI_UNSIGNED_SHORT), integer_type<unsigned short>()},
      {ONWARD_NAMED(MPI_UNSIGNED), integer_type<unsigned>()},
      {ONWARD_NAMED(MPI_UNSIGNED_LONG), integer_type<unsigned long>(4)},
      {ONWARD_NAMED(MPI_UNSIGNED_LONG_LONG), integer_type<unsigned long long>()},
      {ONWARD_NAMED(MPI_INT8_T), integer_type<std::int8_t>()},
      {ONWARD_NAMED(MPI_INT16_T), integer_type<std::int16_t>()},
      {ONWARD_NAMED(MPI_INT32_T), integer_type<std::int32_t>()},
      {ONWARD_NAMED(MPI_INT64_T), integer_type<std::int64_t>()},
      {ONWARD_NAMED(MPI_UINT8_T), integer_type<std::uint8_t>()},
      {ONWARD_NAMED(MPI_UINT16_T), integer_type<std::uint16_t>()},
      {ONWARD_NAMED(MPI_UINT32_T), integer_type<std::uint32_t>()},
      {ONWARD_NAMED(MPI_UINT64_T), integer_type<std::uint64_t>()},
      {ONWARD_NAMED(MPI_AINT), integer_type<MPI_Aint>()},
      {ONWARD_NAMED(MPI_OFFSET), integer_type<MPI_Offset>()},
      {ONWARD_NAMED(MPI_COUNT), integer_type<MPI_Count>()},
      {ONWARD_NAMED(MPI_LONG_DOUBLE), long_double_type},
      {ONWARD_NAMED(MPI_C_BOOL), bool_type},
      {ONWARD_NAMED(MPI_C_COMPLEX), float_complex_type},
      {ONWARD_NAMED(MPI_C_DOUBLE_COMPLEX), double_complex_type},
      {ONWARD_NAMED(MPI_C_LONG_DOUBLE_COMPLEX), long_double_complex_type},
      {ONWARD_NAMED(MPI_CXX_BOOL), bool_type},
      {ONWARD_NAMED(MPI_CXX_FLOAT_COMPLEX), float_complex_type},
      {ONWARD_NAMED(MPI_CXX_DOUBLE_COMPLEX), double_complex_type},
      {ONWARD_NAMED(MPI_CXX_LONG_DOUBLE_COMPLEX), long_double_complex_type},
      {ONWARD_NAMED(MPI_CHARACTER), integer_type<char>()},
      {ONWARD_NAMED(MPI_LOGICAL), integer_type<std::int32_t>()},
      {ONWARD_NAMED(MPI_LOGICAL1), integer_type<std::int8_t>()},
      {ONWARD_NAMED(MPI_LOGICAL2), integer_type<std::int16_t>()},
      {ONWARD_NAMED(MPI_LOGICAL4), integer_type<std::int32_t>()},
      {ONWARD_NAMED(MPI_LOGICAL8), integer_type<std::int64_t>()},
      {ONWARD_NAMED(MPI_INTEGER), integer_type<std::int32_t>()},
      {ONWARD_NAMED(MPI_INTEGER1), integer_type<std::int8_t>()},
      {ONWARD_NAMED(MPI_INTEGER2), integer_type<std::int16_t>()},
      {ONWARD_NAMED(MPI_INTEGER4), integer_type<std::int32_t>()},
      {ONWARD_NAMED(MPI_INTEGER8), integer_type<std::int64_t>()},
      {ONWARD_NAMED(MPI_REAL), float_type},
      {ONWARD_NAMED(MPI_REAL4), float_type},
      {ONWARD_NAMED(MPI_REAL8), double_type},
      {ONWARD_NAMED(MPI_REAL16), sized_type(16, scalar_type::float128)},
      {ONWARD_NAMED(MPI_DOUBLE_PRECISION), double_type},
      {ONWARD_NAMED(MPI_COMPLEX), float_complex_type},
      {ONWARD_NAMED(MPI_COMPLEX8), float_complex_type},
      {ONWARD_NAMED(MPI_COMPLEX16), double_complex_type},
      {ONWARD_NAMED(MPI_COMPLEX32), sized_type(16, scalar_type::complex_float128, 2)},
      {ONWARD_NAMED(MPI_DOUBLE_COMPLEX), double_complex_type},
      {ONWARD_NAMED(MPI_LOGICAL16), sized_type(16, scalar_type::int128)},
      {ONWARD_NAMED(MPI_INTEGER16), sized_type(16, scalar_type::int128)},
      {ONWARD_NAMED(MPI_REAL2), half_type},
      {ONWARD_NAMED(MPI_COMPLEX4), half_complex_type},
#ifdef MPIX_C_FLOAT16
      {ONWARD_NAMED(MPIX_C_FLOAT16), half_type},
#endif
#ifdef MPIX_BFLOAT16
      {ONWARD_NAMED(MPIX_BFLOAT16), sized_type(2, scalar_type::bfloat16)},
#endif
#ifdef MPIX_C_SHORT_FLOAT_COMPLEX
      {ONWARD_NAMED(MPIX_C_SHORT_FLOAT_COMPLEX), half_complex_type},
      {ONWARD_NAMED(MPIX_CXX_SHORT_FLOAT_COMPLEX), half_complex_type},
#endif
  };
  for (const auto& [handle, name, type] : entries) {
    type_map map;
    map.shape = layout::bytes(type.size);
    map.scalar = type.scalar;
    map.alignment = type.alignment;
    map.basic_elements = 1;
    map.external_size = type.external_size;
    map.external_size_differs = type.external_size != type.size;
    map.number = type.number;
    map.numbers = type.numbers;
    define_type(handle, name, std::move(map));
  }
}

struct fortran_kind {
  int precision;
  int range;
  MPI_Datatype type;
};

/// The first kind that has the precision and range. Equal requests share one permanent handle.
MPI_Datatype fortran_type(int combiner, std::vector<int> request,
                          std::initializer_list<fortran_kind> kinds) {
  const int precision = request.size() == 2 ? request.front() : MPI_UNDEFINED;
  const int range = request.back();
  const auto* kind = std::ranges::find_if(
      kinds, [&](const fortran_kind& k) { return precision <= k.precision && range <= k.range; });
  if (kind == kinds.end() || (precision == MPI_UNDEFINED && range == MPI_UNDEFINED)) {
    fail(MPI_ERR_ARG, "no type has that precision and range");
  }
  const datatype_object& same = type_of(kind->type);

  const critical_section guard;
  static std::vector<const datatype_object*> made;
  for (const datatype_object* type : made) {
    if (type->recipe.combiner == combiner && type->recipe.integers == request) {
      return handle_of(*type);
    }
  }
  const auto type = make_ref<datatype_object>(static_cast<const type_map&>(same),
                                              type_recipe{combiner, std::move(request)});
  const MPI_Datatype handle = publish(type);
  made.push_back(type.get());
  return handle;
}

}  // namespace

void define_predefined_datatypes() {
  define_basic_types();
  using enum scalar_type;
  define_pair(ONWARD_NAMED(MPI_SHORT_INT), MPI_SHORT, MPI_INT, int16_int32);
  define_pair(ONWARD_NAMED(MPI_2INT), MPI_INT, MPI_INT, int32_int32);
  define_pair(ONWARD_NAMED(MPI_LONG_INT), MPI_LONG, MPI_INT, int64_int32);
  define_pair(ONWARD_NAMED(MPI_FLOAT_INT), MPI_FLOAT, MPI_INT, float32_int32);
  define_pair(ONWARD_NAMED(MPI_DOUBLE_INT), MPI_DOUBLE, MPI_INT, float64_int32);
  define_pair(ONWARD_NAMED(MPI_LONG_DOUBLE_INT), MPI_LONG_DOUBLE, MPI_INT, long_double_int32);
  define_pair(ONWARD_NAMED(MPI_2INTEGER), MPI_INTEGER, MPI_INTEGER, int32_int32);
  define_pair(ONWARD_NAMED(MPI_2REAL), MPI_REAL, MPI_REAL, float32_float32);
  define_pair(ONWARD_NAMED(MPI_2DOUBLE_PRECISION), MPI_DOUBLE_PRECISION, MPI_DOUBLE_PRECISION,
              float64_float64);
#ifdef MPI_2COMPLEX
  define_pair(ONWARD_NAMED(MPI_2COMPLEX), MPI_COMPLEX, MPI_COMPLEX, {});
  define_pair(ONWARD_NAMED(MPI_2DOUBLE_COMPLEX), MPI_DOUBLE_COMPLEX, MPI_DOUBLE_COMPLEX, {});
#endif
#ifdef MPI_UB
  type_map lower;
  lower.explicit_lower = true;
  define_type(ONWARD_NAMED(MPI_LB), lower);
  type_map upper;
  upper.explicit_upper = true;
  define_type(ONWARD_NAMED(MPI_UB), upper);
#endif
}
#undef ONWARD_NAMED

void mpi_type_get_value_index(const datatype_object& value, const datatype_object& index,
                              MPI_Datatype& pair) {
  pair = MPI_DATATYPE_NULL;
  for (const named_pair& each : named_pairs) {
    if (each.value == handle_of(value) && each.index == handle_of(index) &&
        type_of(each.pair).scalar)
      pair = each.pair;
  }
}

void mpi_type_match_size(int type_class, int size, MPI_Datatype& result) {
  const struct {
    int type_class;
    MPI_Datatype type;
  } sized[]{{MPI_TYPECLASS_INTEGER, MPI_INTEGER1},  {MPI_TYPECLASS_INTEGER, MPI_INTEGER2},
            {MPI_TYPECLASS_INTEGER, MPI_INTEGER4},  {MPI_TYPECLASS_INTEGER, MPI_INTEGER8},
            {MPI_TYPECLASS_INTEGER, MPI_INTEGER16}, {MPI_TYPECLASS_REAL, MPI_REAL2},
            {MPI_TYPECLASS_COMPLEX, MPI_COMPLEX4},  {MPI_TYPECLASS_REAL, MPI_REAL4},
            {MPI_TYPECLASS_REAL, MPI_REAL8},        {MPI_TYPECLASS_REAL, MPI_REAL16},
            {MPI_TYPECLASS_COMPLEX, MPI_COMPLEX8},  {MPI_TYPECLASS_COMPLEX, MPI_COMPLEX16},
            {MPI_TYPECLASS_COMPLEX, MPI_COMPLEX32}};
  for (const auto& candidate : sized) {
    if (candidate.type_class == type_class && type_of(candidate.type).shape.extent() == size) {
      result = candidate.type;
      return;
    }
  }
  fail(MPI_ERR_ARG, "the type class %d has no datatype of %d bytes", type_class, size);
}

void mpi_type_create_f90_integer(int range, MPI_Datatype& result) {
  result = fortran_type(MPI_COMBINER_F90_INTEGER, {range},
                        {{0, 2, MPI_INTEGER1},
                         {0, 4, MPI_INTEGER2},
                         {0, 9, MPI_INTEGER4},
                         {0, 18, MPI_INTEGER8},
                         {0, 38, MPI_INTEGER16}});
}

void mpi_type_create_f90_real(int precision, int range, MPI_Datatype& result) {
  result = fortran_type(MPI_COMBINER_F90_REAL, {precision, range},
                        {{6, 37, MPI_REAL4},
                         {15, 307, MPI_REAL8},
                         {std::numeric_limits<long double>::digits10, 4931, MPI_LONG_DOUBLE},
                         {33, 4931, MPI_REAL16}});
}

void mpi_type_create_f90_complex(int precision, int range, MPI_Datatype& result) {
  result =
      fortran_type(MPI_COMBINER_F90_COMPLEX, {precision, range},
                   {{6, 37, MPI_COMPLEX8},
                    {15, 307, MPI_COMPLEX16},
                    {std::numeric_limits<long double>::digits10, 4931, MPI_C_LONG_DOUBLE_COMPLEX},
                    {33, 4931, MPI_COMPLEX32}});
}

}  // namespace onward::mpi
