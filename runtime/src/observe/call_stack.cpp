#include "observe/call_stack.hpp"

#include <dlfcn.h>
#include <unwind.h>

#include <algorithm>
#include <atomic>
#include <mutex>
#include <unordered_map>

#include "observe/python.hpp"
#include "observe/symbols.hpp"

namespace onward::detail {
namespace {

/// Whose code an address is in.
enum class author : std::uint8_t { program, library, mpi4py };

std::string_view stem_of(const source_frame& frame) noexcept {
  const std::string_view name = base_name(frame.module);
  return name.substr(0, name.find('.'));
}

bool in_mpi_library(const source_frame& frame) noexcept {
  constexpr std::string_view stems[] = {"libonward",  "libmpi",    "libmpich",   "libmpi_abi",
                                        "libmpi_cxx", "libmpicxx", "libmpichcxx"};
  return std::ranges::find(stems, stem_of(frame)) != std::end(stems);
}

/// A function of Onward's headers or MPI's C++ bindings, which are compiled into the program; or
/// of a PMPI tool, which has the name of one in the MPI library.
bool is_wrapper(const std::string& function) {
  if (function.starts_with("MPI::") || function.starts_with("PMPI::")) return true;
  if (function.starts_with("onward::")) return true;
  const char* prefix = function.starts_with("MPI") ? "P" : function.starts_with("mpi") ? "p" : "";
  return *prefix != '\0' && ::dlsym(RTLD_DEFAULT, (prefix + function).c_str()) != nullptr;
}

/// Leaves at least one.
void drop_wrappers(std::vector<source_frame>& frames) {
  const auto first = std::ranges::find_if_not(frames, is_wrapper, &source_frame::function);
  if (first != frames.end()) frames.erase(frames.begin(), first);
}

author find_author(const void* address) {
  const source_frame code = module_at(address);
  if (python::is_binding(code)) return author::mpi4py;
  return in_mpi_library(code) || is_wrapper(symbol_at(address).function) ? author::library
                                                                         : author::program;
}

author author_of(const void* address) {
  // Each holds an address above its author. It is not thread-local, as a library that is loaded
  // late has little such room.
  static std::array<std::atomic<std::uintptr_t>, 1024> recent;
  const auto key = reinterpret_cast<std::uintptr_t>(address);
  std::atomic<std::uintptr_t>& entry = recent[key % recent.size()];
  if (const std::uintptr_t seen = entry.load(std::memory_order_relaxed); seen / 4 == key) {
    return static_cast<author>(seen % 4);
  }

  static std::mutex mutex;
  static auto* const known = new std::unordered_map<const void*, author>;
  const std::lock_guard hold(mutex);
  if (!known->contains(address)) known->emplace(address, find_author(address));
  const author found = known->at(address);
  entry.store(4 * key + static_cast<std::uintptr_t>(found), std::memory_order_relaxed);
  return found;
}

/// Calls `visit(return_address, interrupted)` for each frame, until it returns false.
template <class Visitor>
void unwind(Visitor visit) {
  const auto step = [](_Unwind_Context* context, void* visitor) {
    int interrupted = 0;
    const std::uintptr_t next = _Unwind_GetIPInfo(context, &interrupted);
    // A signal stops before an instruction, and not after one as a call does.
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the unwinder gives a number.
    void* address = reinterpret_cast<void*>(next + (interrupted != 0 ? 1 : 0));
    const bool more = address != nullptr && (*static_cast<Visitor*>(visitor))(address, interrupted);
    return more ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(step, &visit);
}

}  // namespace

void call_stack::capture() noexcept {
  size_ = 0;
  unwind([this](void* address, bool interrupted) {
    if (interrupted) size_ = 0;
    // A recursion is kept once, which leaves room for whoever began it.
    if (size_ == 0 || addresses_[size_ - 1] != address) addresses_[size_++] = address;
    return size_ != addresses_.size();
  });
  python_thread_ = python::this_thread();
}

std::vector<source_frame> call_stack::interpreted_frames() const {
  return python::frames_of(python_thread_);
}

std::vector<source_frame> call_stack::frames_from(
    std::span<void* const> addresses, const std::vector<source_frame>& interpreted) const {
  std::vector<source_frame> frames;
  for (const void* address : addresses) {
    const source_frame code = module_at(address);
    const bool in_python = python::is_binding(code) || stem_of(code).starts_with("python") ||
                           stem_of(code).starts_with("libpython");
    if (in_python && !interpreted.empty()) {
      frames.insert(frames.end(), interpreted.begin(), interpreted.end());
      return frames;
    }
    // The C library's debug information is large, and its lines tell a user nothing.
    for (const source_frame& frame :
         stem_of(code) == "libc" ? std::vector{symbol_at(address)} : frames_at(address)) {
      // A Fortran compiler writes a `main` of its own around the program.
      const bool around_fortran = frame.function == "main" && !frames.empty() &&
                                  frame.file.find(".f", frame.file.rfind('.')) != frame.file.npos;
      if (!around_fortran) frames.push_back(frame);
      if (frame.function == "main" || frame.function == "MAIN__") return frames;
    }
  }
  // What starts a thread, or a program without symbols.
  if (frames.size() > 2 && stem_of(frames.end()[-2]) == "libc") frames.pop_back();
  while (frames.size() > 1 && stem_of(frames.back()) == "libc") frames.pop_back();
  return frames;
}

std::vector<source_frame> call_stack::program_frames(
    const std::vector<source_frame>& interpreted) const {
  const auto first = std::ranges::find_if_not(addresses(), in_mpi_library, module_at);
  std::vector<source_frame> frames = frames_from({first, addresses().end()}, interpreted);
  drop_wrappers(frames);
  return frames;
}

std::vector<source_frame> call_stack::all_frames(
    const std::vector<source_frame>& interpreted) const {
  return frames_from(addresses(), interpreted);
}

const void* program_caller(const void* return_address) noexcept {
  const void* caller = return_address;
  try {
    author code = author_of(caller);
    if (code == author::library) {
      bool reached = false;
      unwind([&](const void* address, bool /*interrupted*/) {
        reached |= address == return_address;
        if (reached) code = author_of(caller = address);
        return code == author::library;
      });
    }
    const void* line = code == author::mpi4py ? python::current_line() : nullptr;
    return line != nullptr ? line : caller;
  } catch (const std::exception&) {
    return caller;
  }
}

source_frame locate(const void* caller) {
  if (std::optional<source_frame> line = python::line_of(caller)) return *line;
  std::vector<source_frame> frames = frames_at(caller);
  drop_wrappers(frames);
  return frames.front();
}

std::vector<source_frame> own_backtrace() {
  call_stack stack;
  stack.capture();
  return stack.program_frames(stack.interpreted_frames());
}

}  // namespace onward::detail
