#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>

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

inline int to_integer(std::uintptr_t handle) noexcept { return static_cast<int>(handle); }
inline std::uintptr_t from_integer(int number) noexcept { return static_cast<unsigned>(number); }

}  // namespace onward::mpi::abi
