#pragma once

// Code addresses as places in the program's source. Every address here is a return address. Any
// thread may call these; the first use of a module reads its debug information.

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include <onward/detail/config.hpp>

namespace onward::detail {

/// What is not known stays empty. No text holds a control character.
struct ONWARD_API source_frame {
  std::string function;
  std::string file;
  int line = 0;
  std::string module;
  std::uint64_t offset = 0;  ///< Of the call in its module, as addr2line takes it.

  /// "ring.c:12", or without debug information "libring.so+0x1a2b".
  [[nodiscard]] std::string place() const;
  /// "ring.c:12 in exchange".
  [[nodiscard]] std::string text() const;

  static auto fields(auto& f) { return std::tie(f.function, f.file, f.line, f.module, f.offset); }
};

/// Where the program made the call that is to return to `return_address` on this thread. It steps
/// over language bindings and PMPI tools. The result is for locate(), and the same for each call
/// from that place.
ONWARD_API const void* program_caller(const void* return_address) noexcept;

ONWARD_API source_frame locate(const void* caller);

/// This thread's frames, from the program's call into Onward out to `main`.
ONWARD_API std::vector<source_frame> own_backtrace();

/// A line for each of the first few, under `indent` spaces: "at" the first, and "from" the others.
ONWARD_API std::string list_frames(const std::vector<source_frame>& frames, std::size_t indent,
                                   std::size_t most = 8);

}  // namespace onward::detail
