#pragma once

// What the generated entry points and the bodies that they call have in common.

#include <mpi.h>

#include <cstdint>

#include <onward/job.hpp>

#include "core/failure.hpp"
#include "core/handle.hpp"
#include "core/integers.hpp"
#include "core/language.hpp"

namespace onward::mpi {

/// The job. Fails outside the time between MPI_Init and MPI_Finalize.
job& the_job();

/// Whether entry points take the detour of core/observed.hpp. One that is given no caller does not.
[[gnu::visibility("hidden")]] extern const bool observing;

/// Whose error handler hears of a failure. It is looked up only then.
struct error_scope {
  handle_kind kind;
  handle_bits handle;
};

inline error_scope on_comm(MPI_Comm comm) noexcept { return {handle_kind::comm, to_bits(comm)}; }
inline error_scope on_win(MPI_Win win) noexcept { return {handle_kind::window, to_bits(win)}; }
inline error_scope on_file(MPI_File file) noexcept { return {handle_kind::file, to_bits(file)}; }
inline error_scope on_session(MPI_Session session) noexcept {
  return {handle_kind::session, to_bits(session)};
}

/// Inside a catch block: gives the exception to the scope's handler, and returns its error code.
[[gnu::cold]] int report_exception(error_scope scope, const char* call);
/// The same for the tool interface, which has no handlers and codes of its own.
[[gnu::cold]] int code_of_exception();

enum class call_shape : std::uint8_t { blocking, nonblocking, persistent, split };

/// A call_site that is made only where it is passed on. One that had been stored, in two widths,
/// would stall the load of its second word.
struct call_name {
  const char* text;

  operator call_site() const noexcept { return {text}; }
};

/// Which of the functions that share a body was called.
struct call_form {
  call_shape shape;
  call_name site;
  /// Where a nonblocking or persistent call's request goes.
  MPI_Request* request = nullptr;

  [[nodiscard]] bool blocking() const noexcept { return shape == call_shape::blocking; }
};

[[noreturn, gnu::cold]] void throw_error_of(const operation& failed);

/// Runs an operation to its end under the call's name, and throws if it failed.
template <class Operation>
void run(Operation&& operation, call_site site) {
  operation.set_site(site);
  operation.wait();
  if (operation.failed()) throw_error_of(operation);
}

}  // namespace onward::mpi
