#pragma once

#include <mpi.h>

#include <cstddef>

#include "core/handle.hpp"
#include "traits.hpp"

namespace onward::mpi {

/// Fills a status, unless it is MPI_STATUS_IGNORE. As the standard asks, MPI_ERROR stays as it is.
/// abi::byte_count() reads the size back.
inline void set_status(MPI_Status* status, std::size_t bytes, int source = MPI_ANY_SOURCE,
                       int tag = MPI_ANY_TAG, bool cancelled = false) noexcept {
  // Programs pass null for "ignore" also where the ABI has another value for it.
  if (to_bits(status) <= to_bits(MPI_STATUS_IGNORE)) return;
  status->MPI_SOURCE = source;
  status->MPI_TAG = tag;
  abi::store(*status, bytes, cancelled);
}

}  // namespace onward::mpi
