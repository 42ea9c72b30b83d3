#pragma once

// A Python program's native frames are all the interpreter's, so its lines come from the
// interpreter itself. Nothing here links with Python.

#include <optional>
#include <vector>

#include <onward/detail/source.hpp>

namespace onward::detail::python {

/// Whether the frame is in mpi4py's extension module.
bool is_binding(const source_frame& frame) noexcept;

/// The interpreter's state for this thread; null if it has none.
void* this_thread() noexcept;

/// The frames of a thread that stands still, from the inside out. It needs no interpreter lock.
/// Empty if this version of Python does not offer them.
std::vector<source_frame> frames_of(void* thread);

/// A lasting key for the line that this thread is on; null if there is none. It takes the
/// interpreter's lock, so call it only where mpi4py would take that next.
const void* current_line();
/// What such a key stands for; none for any other address.
std::optional<source_frame> line_of(const void* key);

}  // namespace onward::detail::python
