#include "fortran/callbacks.hpp"

#include <memory>

#include "traits.hpp"

namespace onward::mpi::fortran {

int callback_bridge::query_fn(void* self, MPI_Status* status) {
  return of(self).call(0, of(self).variable_, status);
}

int callback_bridge::free_fn(void* self) {
  const std::unique_ptr<callback_bridge> last_use(&of(self));
  return last_use->call(1, last_use->variable_);
}

int callback_bridge::cancel_fn(void* self, int complete) {
  return of(self).call(2, of(self).variable_, &complete);
}

int callback_bridge::convert(std::size_t which, void* memory, MPI_Datatype type, void* count,
                             void* file, MPI_Offset position) {
  int number = abi::to_integer(type);
  return call(which, memory, &number, count, file, &position, &value_);
}

int callback_bridge::dtype_file_extent_fn(MPI_Datatype type, MPI_Aint* extent, void* self) {
  int number = abi::to_integer(type);
  return of(self).call(2, &number, extent, &of(self).value_);
}

}  // namespace onward::mpi::fortran
