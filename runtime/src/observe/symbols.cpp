#include "observe/symbols.hpp"

#include <cxxabi.h>
#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>

#include <fmt/format.h>

#include "observe/debug_info.hpp"

namespace onward::detail {
namespace {

/// Leaves out the parameters and template arguments, which can fill a screen.
std::string short_name(const std::string& symbol) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      symbol.starts_with("_Z") ? abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr)
                               : nullptr,
      &std::free);
  if (!demangled) return printable(symbol);
  std::string name;
  int depth = 0;
  for (std::string_view rest = demangled.get(); !rest.empty(); rest.remove_prefix(1)) {
    const char letter = rest.front();
    if (depth == 0 && name.ends_with("operator")) {
      return printable(name.append(rest.substr(0, rest.find('(', 1))));
    }
    if (letter == '<' || letter == '(' || letter == '[') ++depth;
    if (depth == 0) name += letter;
    if (letter == '>' || letter == ')' || letter == ']') --depth;
  }
  name.erase(name.find_last_not_of(' ') + 1);
  if (name.ends_with(" const")) name.resize(name.rfind(' '));
  // A template's name follows its return type.
  name.erase(0, name.rfind(' ') + 1);
  return printable(name.substr(name.starts_with("::") ? 2 : 0));
}

struct loaded_code {
  std::string path;  // One that opens, even if the program has been replaced on disk.
  std::string exported_symbol;
  source_frame frame;
};

loaded_code ask_loader(const void* return_address) {
  const char* call = static_cast<const char*>(return_address) - 1;
  loaded_code code;
  code.frame.offset = reinterpret_cast<std::uintptr_t>(call);
  Dl_info info{};
  link_map* module = nullptr;
  if (::dladdr1(call, &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) == 0) return code;
  const bool is_program = module->l_name[0] == '\0';
  code.path = is_program ? "/proc/thread-self/exe" : module->l_name;
  std::error_code ignored;
  code.frame.module = printable(
      is_program ? std::filesystem::read_symlink(code.path, ignored).string() : code.path);
  code.frame.offset -= module->l_addr;
  if (info.dli_sname != nullptr) code.exported_symbol = info.dli_sname;
  return code;
}

/// The loader reads all of a module's symbols each time, which in a large one takes a millisecond.
loaded_code find_code(const void* return_address) {
  static std::mutex mutex;
  static auto* const known = new std::map<const void*, loaded_code>;
  std::unique_lock hold(mutex);
  if (const auto found = known->find(return_address); found != known->end()) return found->second;
  hold.unlock();
  loaded_code code = ask_loader(return_address);
  hold.lock();
  return (*known)[return_address] = std::move(code);
}

class symbol_cache {
 public:
  /// Never destroyed: a report may be due while the process exits.
  static symbol_cache& instance() {
    static auto* const cache = new symbol_cache;
    return *cache;
  }

  std::string function(const loaded_code& code) {
    const std::lock_guard hold(mutex_);
    return name_symbol(code);
  }

  std::vector<source_frame> frames(const loaded_code& code) {
    const std::lock_guard hold(mutex_);
    std::vector<source_frame>& frames = frames_[{code.path, code.frame.offset}];
    if (!frames.empty()) return frames;
    if (debug_info* file = open(code.path)) frames = file->frames_at(code.frame.offset);
    if (frames.empty()) frames.emplace_back();
    for (source_frame& frame : frames) {
      frame = {short_name(frame.function), printable(frame.file), frame.line, code.frame.module,
               code.frame.offset};
    }
    if (frames.back().function.empty()) frames.back().function = name_symbol(code);
    return frames;
  }

 private:
  debug_info* open(const std::string& path) {
    const auto [entry, fresh] = files_.try_emplace(path);
    if (fresh && !path.empty()) entry->second = debug_info::open(path);
    return entry->second.get();
  }

  std::string name_symbol(const loaded_code& code) {
    debug_info* file = code.exported_symbol.empty() ? open(code.path) : nullptr;
    return short_name(file != nullptr ? file->symbol_at(code.frame.offset) : code.exported_symbol);
  }

  std::mutex mutex_;
  std::map<std::string, std::unique_ptr<debug_info>> files_;
  std::map<std::pair<std::string, std::uint64_t>, std::vector<source_frame>> frames_;
};

}  // namespace

std::string_view base_name(std::string_view path) noexcept {
  return path.substr(path.rfind('/') + 1);
}

std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char letter) { return letter < ' ' || letter == 0x7f; }, '?');
  return text;
}

std::string source_frame::place() const {
  if (line != 0) return fmt::format("{}:{}", base_name(file), line);
  return fmt::format("{}{}{:#x}", base_name(module), module.empty() ? "" : "+", offset);
}

std::string source_frame::text() const {
  return function.empty() ? place() : place() + " in " + function;
}

std::string list_frames(const std::vector<source_frame>& frames, std::size_t indent,
                        std::size_t most) {
  std::string text;
  for (std::size_t i = 0; i != std::min(frames.size(), most + 1); ++i) {
    text.append(indent, ' ').append(i == 0 ? "at " : "from ");
    text += (i == most ? "further frames" : frames[i].text()) + '\n';
  }
  return text;
}

std::vector<source_frame> frames_at(const void* return_address) {
  return symbol_cache::instance().frames(find_code(return_address));
}

source_frame symbol_at(const void* return_address) {
  loaded_code code = find_code(return_address);
  code.frame.function = symbol_cache::instance().function(code);
  return code.frame;
}

source_frame module_at(const void* return_address) { return find_code(return_address).frame; }

}  // namespace onward::detail
