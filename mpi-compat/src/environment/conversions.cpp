// Handles and statuses as integers: for Fortran, or in the standard ABI for any language.

#include <cstring>

#include "core/entry.hpp"
#include "core/status.hpp"
#include "traits.hpp"

namespace onward::mpi {

template <class Handle>
int mpi_toint(Handle handle) noexcept {
  return abi::to_integer(to_bits(handle));
}

/// Becomes whichever kind of handle the function returns.
struct numbered_handle {
  template <class Handle>
  operator Handle() const noexcept {
    return from_bits<Handle>(bits);
  }

  handle_bits bits;
};

numbered_handle mpi_fromint(int number) noexcept { return {abi::from_integer(number)}; }

void mpi_status_c2f(const MPI_Status* status, int* numbers) {
  std::memcpy(&required(numbers, "f_status"), &real_status(status), sizeof *status);
}

void mpi_status_f2c(const int* numbers, MPI_Status* status) {
  std::memcpy(&real_status(status), &required(numbers, "f_status"), sizeof *status);
}

}  // namespace onward::mpi
