#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>

#include "abi/plain_numbers.hpp"

namespace onward::mpi::abi {

inline constexpr const char* name = "MPICH";
/// Whether programs may rely on what MPICH allows beyond the standard.
inline constexpr bool like_mpich = true;

inline void store(MPI_Status& status, std::size_t bytes, bool cancelled) noexcept {
  status.count_lo = static_cast<int>(bytes);
  status.count_hi_and_cancelled = static_cast<int>(bytes >> 32U << 1U | (cancelled ? 1U : 0U));
}
inline std::size_t byte_count(const MPI_Status& status) noexcept {
  const std::size_t high = static_cast<unsigned>(status.count_hi_and_cancelled) >> 1U;
  return high << 32U | static_cast<unsigned>(status.count_lo);
}
inline bool cancelled(const MPI_Status& status) noexcept {
  return (status.count_hi_and_cancelled & 1) != 0;
}

}  // namespace onward::mpi::abi
