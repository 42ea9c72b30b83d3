// Reads the array descriptors of Fortran compilers. None of them is passed as the standard's
// CFI_cdesc_t, since the procedures of mpi_f08 are not BIND(C).

#include <cstdint>

#include "fortran/sections.hpp"

namespace onward::mpi::fortran {
namespace {

/// From version 8.
struct gfortran_descriptor {
  std::byte* first;
  std::ptrdiff_t index_offset;
  std::size_t element_size;
  std::int32_t version;
  std::uint8_t rank;
  std::uint8_t type;
  std::int16_t attribute;
  std::size_t span;  // The bytes of one unit of stride.
  struct {
    std::ptrdiff_t stride, lower, upper;
  } axes[section::max_rank];

  // Intel's has flags and zeros at these places, and an older gfortran's a stride.
  [[nodiscard]] bool plausible() const noexcept {
    return (version == 0 || version == 1) && rank <= section::max_rank && type != 0;
  }
};

struct flang_descriptor {
  std::byte* first;
  std::size_t element_size;
  std::int32_t version;
  std::uint8_t rank;
  std::uint8_t type_and_flags[3];
  struct {
    std::ptrdiff_t lower, extent, step;
  } axes[section::max_rank];

  [[nodiscard]] bool plausible() const noexcept {
    return (version == 20180515 || version == 20240719) && rank <= section::max_rank;
  }
};

}  // namespace

section::section(const void* descriptor) {
  bool empty = false;
  // An assumed-size array has no last extent, and no gaps.
  const auto add_unless_empty = [&](axis next) {
    empty = empty || next.extent <= 0;
    if (!empty) add(next);
  };
  if (const auto* flang = static_cast<const flang_descriptor*>(descriptor); flang->plausible()) {
    first = flang->first;
    run_size = element_size = flang->element_size;
    for (int i = 0; i < flang->rank; ++i) {
      add_unless_empty({flang->axes[i].extent, flang->axes[i].step});
    }
  } else if (const auto* gnu = static_cast<const gfortran_descriptor*>(descriptor);
             gnu->plausible()) {
    first = gnu->first;
    run_size = element_size = gnu->element_size;
    // The bounds of an unallocated array are undefined.
    for (int i = 0; i < gnu->rank && first != nullptr; ++i) {
      const auto unit = static_cast<std::ptrdiff_t>(std::max(gnu->span, element_size));
      add_unless_empty({gnu->axes[i].upper - gnu->axes[i].lower + 1, gnu->axes[i].stride * unit});
    }
  } else {
    fail(MPI_ERR_BUFFER,
         "this program's mpi_f08 passes array descriptors that are neither gfortran's (from "
         "version 8) nor flang's, as Intel Fortran's does, and Onward cannot read them; rebuild it "
         "with one of those compilers, or with the mpi module");
  }
  if (empty || element_size == 0) rank = 0;
}

void section::add(axis next) noexcept {
  if (next.extent == 1) return;
  if (rank == 0 && next.step == static_cast<std::ptrdiff_t>(run_size)) {
    run_size *= next.extent;
  } else {
    axes[rank++] = next;
  }
}

std::size_t section::runs() const noexcept {
  std::size_t product = 1;
  for (int i = 0; i < rank; ++i) product *= axes[i].extent;
  return product;
}

}  // namespace onward::mpi::fortran
