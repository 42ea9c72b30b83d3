#pragma once

// For the ABIs in which a handle's bits are also its number in Fortran and in the _toint functions.

#include "core/handle.hpp"

namespace onward::mpi::abi {

template <class Handle>
int to_integer(Handle handle) noexcept {
  return static_cast<int>(to_bits(handle));
}

template <class Handle>
Handle from_integer(int number) noexcept {
  return from_bits<Handle>(static_cast<unsigned>(number));
}

}  // namespace onward::mpi::abi
