#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include <onward/detail/source.hpp>

namespace onward::detail {

/// The symbols and DWARF of one ELF file, read by elfutils. Addresses are those of the file. It
/// reads local files only, and serves one thread at a time.
class debug_info {
 public:
  /// Null if elfutils or the file is not to be had.
  static std::unique_ptr<debug_info> open(const std::string& path);
  virtual ~debug_info() = default;

  /// Mangled; empty if there is none.
  virtual std::string symbol_at(std::uint64_t address) = 0;
  /// The function there, after those inlined into it, with names still mangled. Empty without
  /// DWARF.
  virtual std::vector<source_frame> frames_at(std::uint64_t address) = 0;
};

}  // namespace onward::detail
