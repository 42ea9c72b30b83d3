#pragma once

#include <mpi.h>

#include <type_traits>

#include <onward/job.hpp>

#include "core/failure.hpp"
#include "core/handle.hpp"

/// Begins the definition of PMPI_name, and makes MPI_name a weak alias that a profiler can replace.
#define ONWARD_MPI_RETURNING(type, name, ...)                                                  \
  extern "C" ONWARD_API [[gnu::weak, gnu::alias("PMPI_" #name)]] type MPI_##name(__VA_ARGS__); \
  static_assert(std::is_same_v<decltype(::PMPI_##name), type(__VA_ARGS__)>,                    \
                "the definition differs from mpi.h");                                          \
  extern "C" ONWARD_API type PMPI_##name(__VA_ARGS__)
#define ONWARD_MPI(name, ...) ONWARD_MPI_RETURNING(int, name, __VA_ARGS__)

namespace onward::mpi {

/// The job. Fails outside the time between MPI_Init and MPI_Finalize.
job& the_job();

/// Whose error handler hears of a failure. It is looked up only then.
struct error_scope {
  handle_kind kind;
  handle_bits handle;
};

inline error_scope on_comm(MPI_Comm comm) noexcept { return {handle_kind::comm, to_bits(comm)}; }
inline error_scope on_win(MPI_Win win) noexcept { return {handle_kind::window, to_bits(win)}; }
inline error_scope on_file(MPI_File file) noexcept { return {handle_kind::file, to_bits(file)}; }

/// Inside a catch block: gives the exception to the scope's handler, and returns its error code.
[[gnu::cold]] int report_exception(error_scope scope, const char* call);

/// Runs the body of an MPI function, which may take the call's name as a call_site, and turns
/// what it throws into an MPI error. An onward::error gets the class that fits its code.
template <class Body>
[[gnu::always_inline]] inline int guarded(error_scope scope, Body body,
                                          const char* function = __builtin_FUNCTION()) {
  const char* call = function + 1;  // Without the P of PMPI_.
  try {
    if constexpr (std::is_invocable_v<Body, call_site>) {
      body(call_site{call});
    } else {
      body();
    }
    return MPI_SUCCESS;
  } catch (...) {
    return report_exception(scope, call);
  }
}

/// For a call that belongs to no communicator, window or file.
template <class Body>
[[gnu::always_inline]] inline int guarded(Body body, const char* function = __builtin_FUNCTION()) {
  return guarded(on_comm(MPI_COMM_NULL), body, function);
}

[[noreturn, gnu::cold]] void throw_error_of(const operation& failed);

/// Runs an operation to its end under the call's name, and throws if it failed.
template <class Operation>
void run(Operation&& operation, call_site site) {
  operation.set_site(site);
  operation.wait();
  if (operation.failed()) throw_error_of(operation);
}

}  // namespace onward::mpi
