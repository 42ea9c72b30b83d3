// Handles and statuses as integers: for Fortran, or in the standard ABI for any language.

#include <cstring>

#include "core/entry.hpp"
#include "core/status.hpp"
#include "traits.hpp"

namespace onward::mpi {

template <class Handle>
int mpi_toint(Handle handle) noexcept {
  return abi::to_integer(handle);
}

/// Becomes whichever kind of handle the function returns.
struct numbered_handle {
  template <class Handle>
  operator Handle() const noexcept {
    return abi::from_integer<Handle>(number);
  }

  int number;
};

numbered_handle mpi_fromint(int number) noexcept { return {number}; }

// A status holds the same bytes in C, in Fortran's array and in its TYPE(MPI_Status).

template <class Fortran>
void mpi_status_c2f(const MPI_Status* status, Fortran* result) {
  std::memcpy(&required(result, "f_status"), &real_status(status), sizeof(MPI_Status));
}

template <class Fortran>
void mpi_status_f2c(const Fortran* status, MPI_Status* result) {
  std::memcpy(&real_status(result), &required(status, "f_status"), sizeof(MPI_Status));
}

template <class From, class To>
void mpi_status_f2f(const From* status, To* result) {
  std::memcpy(&required(result, "f_status"), &required(status, "f_status"), sizeof(MPI_Status));
}

}  // namespace onward::mpi
