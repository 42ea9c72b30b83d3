#pragma once

#include <mpi.h>

#include <cstddef>

#include <onward/message.hpp>

#include "core/handle.hpp"
#include "traits.hpp"

namespace onward::mpi {

/// Programs pass null for MPI_STATUS_IGNORE also where the ABI has another value for it.
inline bool ignored(const MPI_Status* status) noexcept {
  return to_bits(status) <= to_bits(MPI_STATUS_IGNORE);
}

/// A status argument that cannot be ignored.
template <class Status>
Status& real_status(Status* status) {
  if (ignored(status)) fail(MPI_ERR_ARG, "this call needs a status, not MPI_STATUS_IGNORE or null");
  return *status;
}

/// Fills a status, unless it is ignored. As the standard asks, MPI_ERROR stays as it is.
/// abi::byte_count() reads the size back.
inline void set_status(MPI_Status* status, std::size_t bytes, int source = MPI_ANY_SOURCE,
                       int tag = MPI_ANY_TAG, bool cancelled = false) noexcept {
  if (ignored(status)) return;
  status->MPI_SOURCE = source;
  status->MPI_TAG = tag;
  abi::store(*status, bytes, cancelled);
}

inline void set_status(MPI_Status* status, const onward::status& message) noexcept {
  set_status(status, message.size, message.source, message.tag);
}

inline void set_status_from_nobody(MPI_Status* status) noexcept {
  set_status(status, 0, MPI_PROC_NULL, MPI_ANY_TAG);
}

}  // namespace onward::mpi
