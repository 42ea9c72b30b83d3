#pragma once

#include <mpi.h>

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <limits>

#include "core/handle.hpp"
#include "numbers.hpp"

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

/// Each type of handle numbers its predefined ones from 0. The others are numbers already.
template <class Handle>
int to_integer(Handle handle) noexcept {
  if (dynamic_handle::is(to_bits(handle))) return static_cast<int>(to_bits(handle));
  const auto& objects = predefined<Handle>::objects;
  for (std::size_t i = 0; i < std::size(objects); ++i) {
    if (objects[i] == handle) return static_cast<int>(i);
  }
  return std::numeric_limits<int>::max();
}

template <class Handle>
Handle from_integer(int number) noexcept {
  const auto& objects = predefined<Handle>::objects;
  const auto index = static_cast<unsigned>(number);
  return from_bits<Handle>(index < std::size(objects) ? to_bits(objects[index]) : index);
}

}  // namespace onward::mpi::abi
