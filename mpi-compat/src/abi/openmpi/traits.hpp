#pragma once

#include <mpi.h>

#include <cstddef>

namespace onward::mpi::abi {

inline constexpr const char* name = "Open MPI";

inline void store(MPI_Status& status, std::size_t bytes, bool cancelled) noexcept {
  status._ucount = bytes;
  status._cancelled = cancelled ? 1 : 0;
}
inline std::size_t byte_count(const MPI_Status& status) noexcept { return status._ucount; }
inline bool cancelled(const MPI_Status& status) noexcept { return status._cancelled != 0; }

}  // namespace onward::mpi::abi
