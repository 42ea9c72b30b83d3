#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>

#include "observe/debug_info.hpp"

namespace onward::detail {
namespace {

/// Bound at run time, so that a job which reports nothing never loads it.
struct libdw {
  void* handle = ::dlopen("libdw.so.1", RTLD_NOW | RTLD_LOCAL);
  bool complete = handle != nullptr;

  void* find(const char* name) noexcept {
    void* found = complete ? ::dlsym(handle, name) : nullptr;
    complete = found != nullptr;
    return found;
  }

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a member.
#define ONWARD_BIND(name) decltype(&::name) name = reinterpret_cast<decltype(&::name)>(find(#name))
  ONWARD_BIND(dwfl_begin);
  ONWARD_BIND(dwfl_end);
  ONWARD_BIND(dwfl_report_elf);
  ONWARD_BIND(dwfl_report_end);
  ONWARD_BIND(dwfl_build_id_find_debuginfo);
  ONWARD_BIND(dwfl_module_addrname);
  ONWARD_BIND(dwfl_module_nextcu);
  ONWARD_BIND(dwarf_haspc);
  ONWARD_BIND(dwarf_child);
  ONWARD_BIND(dwarf_siblingof);
  ONWARD_BIND(dwarf_tag);
  ONWARD_BIND(dwarf_attr_integrate);
  ONWARD_BIND(dwarf_formstring);
  ONWARD_BIND(dwarf_formudata);
  ONWARD_BIND(dwarf_getsrc_die);
  ONWARD_BIND(dwarf_getsrcfiles);
  ONWARD_BIND(dwarf_filesrc);
  ONWARD_BIND(dwarf_linesrc);
  ONWARD_BIND(dwarf_lineno);
#undef ONWARD_BIND
};

std::string text_or_empty(const char* text) { return text != nullptr ? text : ""; }

class dwarf_file final : public debug_info {
 public:
  dwarf_file(const libdw& dw, const std::string& path) : dw_(dw), session_(nullptr, dw.dwfl_end) {
    // Unlike the standard search, the one by build id never asks a debuginfod server.
    callbacks_.find_debuginfo = dw_.dwfl_build_id_find_debuginfo;
    session_.reset(dw_.dwfl_begin(&callbacks_));
    if (!session_) return;
    module_ = dw_.dwfl_report_elf(session_.get(), path.c_str(), path.c_str(), -1, 0, true);
    dw_.dwfl_report_end(session_.get(), nullptr, nullptr);
  }

  [[nodiscard]] bool readable() const noexcept { return module_ != nullptr; }

  std::string symbol_at(std::uint64_t address) override {
    return text_or_empty(dw_.dwfl_module_addrname(module_, address));
  }

  /// Each unit is asked, since Clang writes no .debug_aranges, which elfutils' own search needs.
  std::vector<source_frame> frames_at(std::uint64_t address) override {
    Dwarf_Addr bias = 0;
    for (Dwarf_Die* unit = nullptr; (unit = dw_.dwfl_module_nextcu(module_, unit, &bias));) {
      if (dw_.dwarf_haspc(unit, address - bias) > 0) return frames_in(*unit, address - bias);
    }
    return {};
  }

 private:
  std::vector<source_frame> frames_in(Dwarf_Die& unit, Dwarf_Addr address) {
    Dwarf_Line* line = dw_.dwarf_getsrc_die(&unit, address);
    if (line == nullptr) return {};
    std::vector<source_frame> frames(1);
    frames[0].file = text_or_empty(dw_.dwarf_linesrc(line, nullptr, nullptr));
    dw_.dwarf_lineno(line, &frames[0].line);

    std::vector<Dwarf_Die> functions;
    find_functions(unit, address, functions);
    Dwarf_Files* files = nullptr;
    dw_.dwarf_getsrcfiles(&unit, &files, nullptr);
    for (Dwarf_Die& function : functions) {
      frames.back().function = name_of(function);
      if (dw_.dwarf_tag(&function) != DW_TAG_inlined_subroutine) break;
      source_frame& outer = frames.emplace_back();
      outer.line = static_cast<int>(number(function, DW_AT_call_line));
      outer.file = text_or_empty(
          dw_.dwarf_filesrc(files, number(function, DW_AT_call_file), nullptr, nullptr));
    }
    return frames;
  }

  /// Appends the functions that hold `address`, from the inside out. Namespaces, Fortran's modules
  /// and procedures may hold functions whose code lies outside their own.
  bool find_functions(Dwarf_Die& parent, Dwarf_Addr address, std::vector<Dwarf_Die>& found) {
    Dwarf_Die child;
    for (int over = dw_.dwarf_child(&parent, &child); over == 0;
         over = dw_.dwarf_siblingof(&child, &child)) {
      const int tag = dw_.dwarf_tag(&child);
      const bool function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;
      if ((function || tag == DW_TAG_lexical_block) && dw_.dwarf_haspc(&child, address) > 0) {
        find_functions(child, address, found);
        if (function) found.push_back(child);
        return true;
      }
      const bool scope =
          tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram;
      if (scope && find_functions(child, address, found)) return true;
    }
    return false;
  }

  /// Only C++ has linkage names that say more than the plain ones.
  std::string name_of(Dwarf_Die& function) {
    const std::string linkage = text(function, DW_AT_linkage_name);
    return linkage.starts_with("_Z") ? linkage : text(function, DW_AT_name);
  }

  std::string text(Dwarf_Die& entry, unsigned name) {
    Dwarf_Attribute attribute;
    return text_or_empty(dw_.dwarf_formstring(dw_.dwarf_attr_integrate(&entry, name, &attribute)));
  }

  Dwarf_Word number(Dwarf_Die& entry, unsigned name) {
    Dwarf_Attribute attribute;
    Dwarf_Word value = 0;
    dw_.dwarf_formudata(dw_.dwarf_attr_integrate(&entry, name, &attribute), &value);
    return value;
  }

  const libdw& dw_;
  Dwfl_Callbacks callbacks_{};
  std::unique_ptr<Dwfl, decltype(&::dwfl_end)> session_;
  Dwfl_Module* module_ = nullptr;
};

}  // namespace

std::unique_ptr<debug_info> debug_info::open(const std::string& path) {
  static const libdw library;
  if (!library.complete) return nullptr;
  auto file = std::make_unique<dwarf_file>(library, path);
  return file->readable() ? std::move(file) : nullptr;
}

}  // namespace onward::detail
