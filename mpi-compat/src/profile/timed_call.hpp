#pragma once

#include <onward/detail/profiled_call.hpp>

#include "core/observed.hpp"

namespace onward::mpi {

/// Tells the runtime's profile of one call, in its terms. generate/profiling.py says which of these
/// each function uses. They take unchecked arguments before the call, and good ones after it.
class timed_call {
 public:
  /// A call from a callback is part of the one that runs that.
  explicit timed_call(const observed_call& call) noexcept
      : active_(profiling && call.outer == nullptr),
        native_(active_ ? call.name : nullptr, call.caller) {}

  explicit operator bool() const noexcept { return active_; }

  // Before a blocking collective: whom it cannot end without.

  void needs_all(MPI_Comm comm) noexcept;
  void needs_root(MPI_Comm comm, int root) noexcept;
  void root_needs_all(MPI_Comm comm, int root) noexcept;
  void needs_some(MPI_Comm comm) noexcept;

  // After a call that succeeded.

  void sent(MPI_Comm comm, int to, MPI_Count count, MPI_Datatype type) noexcept;
  void accessed(MPI_Win window, int target, MPI_Count count, MPI_Datatype type) noexcept;
  /// A collective's own part, or what went to or from a file.
  void moved(MPI_Count count, MPI_Datatype type) noexcept;
  /// One message for each rank that is given any data.
  void sent_to_each(MPI_Comm comm, integer_array counts, MPI_Datatype type) noexcept;

  static void prepared_send(MPI_Request request, MPI_Comm comm, int to, MPI_Count count,
                            MPI_Datatype type) noexcept;
  void started(const MPI_Request* handles, int count) noexcept;
  static void freeing(const MPI_Request* request) noexcept;

  void tested_in_vain(const MPI_Request* handles, int count) noexcept;
  void probed_in_vain(MPI_Comm comm, int from) noexcept;

 private:
  bool active_;
  detail::profiled_call native_;
};

}  // namespace onward::mpi
