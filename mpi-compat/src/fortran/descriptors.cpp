// Reads the array descriptors of Fortran compilers. The procedures of mpi_f08 are not BIND(C), so
// each compiler passes them its own.

#include <cstdint>
#include <new>
#include <numeric>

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

/// The standard's CFI_cdesc_t, as flang passes it always, and gfortran to BIND(C) procedures.
struct c_descriptor {
  std::byte* first;
  std::size_t element_size;
  std::int32_t version;
  std::uint8_t rank;
  std::uint8_t attribute;  // These two are gfortran's.
  std::uint16_t type;
  struct {
    std::ptrdiff_t lower, extent, step;
  } axes[section::max_rank];

  // In gfortran's other descriptor, these bits would be an element of 2^48 bytes or more.
  [[nodiscard]] bool from_gfortran() const noexcept { return version == 1 && type != 0; }
  [[nodiscard]] bool from_flang() const noexcept {
    return (version == 20180515 || version == 20240719) && rank <= section::max_rank;
  }
};

}  // namespace

native_descriptor::native_descriptor(const void* given) noexcept : result_(given) {
  const auto& from = *static_cast<const c_descriptor*>(given);
  if (!from.from_gfortran()) return;
  static_assert(sizeof converted_ == sizeof(gfortran_descriptor));
  constexpr std::uint8_t derived_type = 5;
  std::ptrdiff_t span = 0;
  for (int i = 0; i < from.rank; ++i) span = std::gcd(span, from.axes[i].step);
  auto& to = *new (converted_.data()) gfortran_descriptor;
  to.first = from.first;
  to.index_offset = 0;
  to.element_size = from.element_size;
  to.version = to.attribute = 0;
  to.rank = from.rank;
  to.type = derived_type;
  to.span = span != 0 ? span : from.element_size;
  for (int i = 0; i < from.rank; ++i) {
    to.axes[i] = {span != 0 ? from.axes[i].step / span : 1, 1, from.axes[i].extent};
    to.index_offset -= to.axes[i].stride;
  }
  result_ = &to;
}

section::section(const void* descriptor) {
  bool empty = false;
  // An assumed-size array has no last extent, and no gaps.
  const auto add_unless_empty = [&](axis next) {
    empty = empty || next.extent <= 0;
    if (!empty) add(next);
  };
  if (const auto* flang = static_cast<const c_descriptor*>(descriptor); flang->from_flang()) {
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
