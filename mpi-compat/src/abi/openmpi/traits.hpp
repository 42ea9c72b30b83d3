#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>

namespace onward::mpi::abi {

inline constexpr const char* name = "Open MPI";
/// Whether programs may rely on what MPICH allows beyond the standard.
inline constexpr bool like_mpich = false;

inline void store(MPI_Status& status, std::size_t bytes, bool cancelled) noexcept {
  status._ucount = bytes;
  status._cancelled = cancelled ? 1 : 0;
}
inline std::size_t byte_count(const MPI_Status& status) noexcept { return status._ucount; }
inline bool cancelled(const MPI_Status& status) noexcept { return status._cancelled != 0; }

int to_integer(std::uintptr_t handle) noexcept;
std::uintptr_t from_integer(int number) noexcept;

}  // namespace onward::mpi::abi
