#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "abi/plain_numbers.hpp"

namespace onward::mpi::abi {

inline constexpr const char* name = "MPI 5.0 standard";
/// Whether programs may rely on what MPICH allows beyond the standard.
inline constexpr bool like_mpich = false;

inline void store(MPI_Status& status, std::size_t bytes, bool cancelled) noexcept {
  std::memcpy(&status.MPI_internal[1], &bytes, sizeof bytes);
  status.MPI_internal[0] = cancelled ? 1 : 0;
}
inline std::size_t byte_count(const MPI_Status& status) noexcept {
  std::size_t bytes = 0;
  std::memcpy(&bytes, &status.MPI_internal[1], sizeof bytes);
  return bytes;
}
inline bool cancelled(const MPI_Status& status) noexcept { return status.MPI_internal[0] != 0; }

}  // namespace onward::mpi::abi
