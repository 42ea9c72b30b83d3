#pragma once

// The tool interface. It has a life of its own, before MPI_Init and after MPI_Finalize too, and
// any of its results may be a null pointer, which asks for nothing.

#include <memory>
#include <mutex>
#include <string_view>
#include <vector>

#include "core/entry.hpp"

namespace onward::mpi {

/// Serialises a call, which fails unless MPI_T_init_thread has been called.
[[nodiscard]] std::unique_lock<std::mutex> enter_tools();

template <class T, class Value>
void give(T* result, const Value& value) {
  if (result != nullptr) *result = static_cast<T>(value);
}

/// `length` comes as the room, and leaves as the length with the terminator: that of all the text
/// if there is no room.
void give_text(std::string_view text, char* result, int* length);

/// A copy of an entry of the runtime's settings or counters.
template <class Entry>
Entry entry_at(const std::vector<Entry>& all, int index) {
  if (index < 0 || index >= std::ssize(all)) fail(MPI_T_ERR_INVALID_INDEX, "no such index");
  return all[index];
}

template <class Entry>
int index_named(const std::vector<Entry>& all, const char* name) {
  for (int i = 0; i < std::ssize(all); ++i) {
    if (all[i].name == &required(name, "name")) return i;
  }
  fail(MPI_T_ERR_INVALID_NAME, "no such name");
}

/// Objects whose handles are their addresses. A handle is followed only once it has been found.
template <class T, class Handle, int Unknown>
class tool_handles {
 public:
  Handle add(T made) {
    return reinterpret_cast<Handle>(all.emplace_back(std::make_unique<T>(std::move(made))).get());
  }
  T& at(Handle handle) {
    for (const std::unique_ptr<T>& each : all) {
      if (to_bits(each.get()) == to_bits(handle)) return *each;
    }
    fail(Unknown, "no such handle");
  }
  void remove(Handle& handle) {
    std::erase_if(all, [gone = &at(handle)](const auto& each) { return each.get() == gone; });
    handle = nullptr;
  }

  std::vector<std::unique_ptr<T>> all;
};

}  // namespace onward::mpi
