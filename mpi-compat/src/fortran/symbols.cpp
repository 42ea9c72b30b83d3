// What Fortran programs link with besides MPI's functions. The generated fortran_symbols.hpp gives
// these their many names, and defines the sentinels.

#include <cstdint>
#include <cstring>
#include <string_view>

#include "core/errors.hpp"
#include "fortran/arguments.hpp"
#include "fortran/callbacks.hpp"
#include "fortran/sections.hpp"

namespace onward::mpi::fortran {

/// gfortran's description of a derived type.
struct type_table {
  std::int32_t hash;
  std::size_t size;
  const type_table* parent;
  const void* initial_value;
  void (*copy)(const void* from, void* to);
  procedure finalise;
  procedure deallocate;
};

template <std::size_t Integers>
constexpr int zeros[Integers]{};

template <std::size_t Integers>
constexpr type_table type_table_of(std::string_view name) {
  std::uint32_t hash = 0;
  for (const char letter : name) hash = hash * 65599 + letter;
  const auto copy = [](const void* from, void* to) {
    std::memcpy(to, from, Integers * sizeof(int));
  };
  return {static_cast<std::int32_t>(hash % 100'000'000),
          Integers * sizeof(int),
          nullptr,
          zeros<Integers>,
          copy,
          nullptr,
          nullptr};
}

extern "C" {

int handles_equal(const int* left, const int* right) { return *left == *right ? 1 : 0; }
int handles_differ(const int* left, const int* right) { return *left != *right ? 1 : 0; }

void do_nothing() {}

#define ONWARD_SIZE_IS(bytes)                                 \
  void size_is_##bytes(const void*, int* size, int* ierror) { \
    *size = bytes;                                            \
    set_ierror(ierror, MPI_SUCCESS);                          \
  }
ONWARD_SIZE_IS(1)
ONWARD_SIZE_IS(2)
ONWARD_SIZE_IS(4)
ONWARD_SIZE_IS(8)
ONWARD_SIZE_IS(16)
ONWARD_SIZE_IS(32)
#undef ONWARD_SIZE_IS

void size_of_element(const void* descriptor, int* size, int* ierror) try {
  *size = static_cast<int>(section(descriptor).element_size);
  set_ierror(ierror, MPI_SUCCESS);
} catch (...) {
  set_ierror(ierror, report_exception(on_comm(MPI_COMM_NULL), "MPI_Sizeof"));
}

void copy_attribute(int* /*owner*/, int* /*key*/, void* /*extra*/, const MPI_Aint* value,
                    MPI_Aint* copy, int* flag, int* ierror) {
  *copy = *value;
  *flag = 1;
  *ierror = MPI_SUCCESS;
}

void copy_integer_attribute(int* /*owner*/, int* /*key*/, void* /*extra*/, const void* value,
                            void* copy, int* flag, int* ierror) {
  std::memcpy(copy, value, sizeof(int));
  *flag = 1;
  *ierror = MPI_SUCCESS;
}

void copy_no_attribute(int* /*owner*/, int* /*key*/, void* /*extra*/, void* /*value*/,
                       void* /*copy*/, int* flag, int* ierror) {
  *flag = 0;
  *ierror = MPI_SUCCESS;
}

void delete_no_attribute(int* /*owner*/, int* /*key*/, void* /*value*/, void* /*extra*/,
                         int* ierror) {
  *ierror = MPI_SUCCESS;
}

/// Only its address matters. Its body is unlike any other, so that no linker merges it.
void convert_nothing() {
  die({MPI_ERR_CONVERSION, "it cannot be called"}, "MPI_CONVERSION_FN_NULL");
}

}  // extern "C"

#include "fortran_symbols.hpp"

bool is_absent(procedure callback) noexcept {
  // In a program that is not position-independent, each name may have an address of its own.
  return callback == convert_nothing || callback == alias_mpi_conversion_fn_null_ ||
         callback == alias_mpi_conversion_fn_null_c_ ||
         callback == alias___mpi_f08_callbacks_MOD_mpi_conversion_fn_null ||
         callback == alias___mpi_f08_callbacks_MOD_mpi_conversion_fn_null_c;
}

}  // namespace onward::mpi::fortran
