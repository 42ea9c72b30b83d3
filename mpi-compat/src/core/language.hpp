#pragma once

// The language that gave MPI a callback or an attribute decides how it is called or read.

#include <cstdint>
#include <memory>

namespace onward::mpi {

enum class language : std::uint8_t {
  c,
  c_with_state,  ///< MPICH's extension: arguments by value, and then the state.
  cxx,           ///< Another MPI's C++ bindings.
  fortran,
  fortran_mpi1,  ///< Attributes are default INTEGERs, not addresses.
};

constexpr bool is_fortran(language which) noexcept {
  return which == language::fortran || which == language::fortran_mpi1;
}

/// A function whose real type is known only where it is called.
using procedure = void (*)();

template <class Function>
procedure erased(Function* function) noexcept {
  return reinterpret_cast<procedure>(function);
}

template <class Result = void, class... Arguments>
Result call_procedure(procedure function, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
}

struct calling_convention {
  language written_in = language::c;
  /// The C++ bindings call the program's functions themselves, from these. A key has two.
  procedure proxy = nullptr;
  procedure delete_proxy = nullptr;
  std::shared_ptr<void> state;
};

}  // namespace onward::mpi
