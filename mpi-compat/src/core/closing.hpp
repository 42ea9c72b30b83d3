#pragma once

#include <exception>

#include "core/entry.hpp"
#include "core/errors.hpp"

namespace onward::mpi {

/// Retires `handle` after `close()`, even if that fails: with a rank dead it would fail for ever.
template <class Object, class Close>
void close_and_retire(Object& object, typename Object::handle_type& handle, call_site site,
                      Close close) {
  try {
    close();
  } catch (const std::exception&) {
    // The handle stays until the failure has reached the object's own error handler.
    const int code = raise_error(&object, current_failure(), site.text);
    retire<Object>(handle);
    throw handled_error{code};
  }
  retire<Object>(handle);
}

}  // namespace onward::mpi
