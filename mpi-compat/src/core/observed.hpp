#pragma once

// The detour that every entry point takes while the checker or the profile is on.

#include "core/entry.hpp"

namespace onward::mpi {

/// ONWARD_CHECK and ONWARD_PROFILE, as they were when the library was loaded.
extern const bool checking;
extern const bool profiling;

/// An MPI call under way on this thread.
struct observed_call {
  observed_call(const char* call, const void* return_address) noexcept;
  ~observed_call();
  observed_call(const observed_call&) = delete;
  observed_call& operator=(const observed_call&) = delete;

  /// The innermost; null if there is none, or nothing observes.
  static const observed_call* current() noexcept;

  const char* name;
  /// The place in the program, past any binding or PMPI tool, for detail::locate.
  const void* caller;
  /// The call whose callback made this one; or null.
  const observed_call* outer;
};

}  // namespace onward::mpi
