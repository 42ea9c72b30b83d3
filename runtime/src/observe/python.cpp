#include "observe/python.hpp"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <map>
#include <mutex>
#include <sstream>

#include "observe/symbols.hpp"
#include "support/unique_fd.hpp"

namespace onward::detail::python {
namespace {

struct interpreter {
  template <class Function>
  static Function* find(const char* name) noexcept {
    return reinterpret_cast<Function*>(::dlsym(RTLD_DEFAULT, name));
  }

  int (*is_initialised)() = find<int()>("Py_IsInitialized");
  void* (*thread_state)() = find<void*()>("PyGILState_GetThisThreadState");
  int (*lock)() = find<int()>("PyGILState_Ensure");
  void (*unlock)(int) = find<void(int)>("PyGILState_Release");
  void* (*frame)() = find<void*()>("PyEval_GetFrame");
  int (*line)(void*) = find<int(void*)>("PyFrame_GetLineNumber");
  void* (*code)(void*) = find<void*(void*)>("PyFrame_GetCode");
  void* (*attribute)(void*,
                     const char*) = find<void*(void*, const char*)>("PyObject_GetAttrString");
  const char* (*utf8)(void*) = find<const char*(void*)>("PyUnicode_AsUTF8");
  void (*release)(void*) = find<void(void*)>("Py_DecRef");
  void (*clear_error)() = find<void()>("PyErr_Clear");
  /// The one behind the module faulthandler.
  void (*dump)(int, void*) = find<void(int, void*)>("_Py_DumpTraceback");

  static const interpreter& instance() noexcept {
    static const interpreter found;
    return found;
  }

  std::string text_of(void* object, const char* name) const {
    void* value = attribute(object, name);
    const char* text = value != nullptr ? utf8(value) : nullptr;
    if (text == nullptr) clear_error();
    std::string result = printable(text != nullptr ? text : "");
    release(value);
    return result;
  }
};

struct known_lines {
  /// Programs can make code without end, and each entry keeps its code alive.
  static constexpr std::size_t most = 10'000;

  static known_lines& instance() {
    static auto* const lines = new known_lines;
    return *lines;
  }

  std::mutex mutex;
  std::map<std::pair<void*, int>, source_frame> by_code;
};

}  // namespace

bool is_binding(const source_frame& frame) noexcept {
  return frame.module.find("/mpi4py/MPI.") != std::string::npos;
}

void* this_thread() noexcept {
  const interpreter& py = interpreter::instance();
  return py.code != nullptr && py.is_initialised() != 0 ? py.thread_state() : nullptr;
}

std::vector<source_frame> frames_of(void* thread) {
  const interpreter& py = interpreter::instance();
  if (thread == nullptr || py.dump == nullptr) return {};
  const unique_fd file(::memfd_create("onward-traceback", MFD_CLOEXEC));
  if (!file) return {};
  py.dump(file.get(), thread);
  std::string text(static_cast<std::size_t>(::lseek(file.get(), 0, SEEK_CUR)), '\0');
  if (::pread(file.get(), text.data(), text.size(), 0) < 0) return {};

  // Each frame reads:   File "ring.py", line 12 in exchange
  constexpr std::string_view start = "  File \"";
  constexpr std::string_view middle = "\", line ";
  constexpr std::string_view last = " in ";
  std::vector<source_frame> frames;
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    const std::size_t file_end = line.rfind(middle);
    const std::size_t number_end = line.find(last, file_end);
    if (!line.starts_with(start) || number_end == line.npos) continue;
    source_frame& frame = frames.emplace_back();
    frame.file = line.substr(start.size(), file_end - start.size());
    frame.line = static_cast<int>(std::strtol(&line[file_end + middle.size()], nullptr, 10));
    frame.function = line.substr(number_end + last.size());
  }
  return frames;
}

const void* current_line() {
  if (this_thread() == nullptr) return nullptr;
  const interpreter& py = interpreter::instance();
  known_lines& known = known_lines::instance();
  const void* key = nullptr;
  const int before = py.lock();
  if (void* frame = py.frame()) {
    const std::pair where(py.code(frame), py.line(frame));
    const std::lock_guard hold(known.mutex);
    const auto found = known.by_code.find(where);
    if (found == known.by_code.end() && known.by_code.size() < known_lines::most) {
      source_frame& line = known.by_code[where];
      line.function = py.text_of(where.first, "co_name");
      line.file = py.text_of(where.first, "co_filename");
      line.line = where.second;
      key = &line;
    } else {
      if (found != known.by_code.end()) key = &found->second;
      py.release(where.first);
    }
  }
  py.unlock(before);
  return key;
}

std::optional<source_frame> line_of(const void* key) {
  known_lines& known = known_lines::instance();
  const std::lock_guard hold(known.mutex);
  for (const auto& [where, line] : known.by_code) {
    if (&line == key) return line;
  }
  return std::nullopt;
}

}  // namespace onward::detail::python
