#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <onward/detail/source.hpp>

namespace onward::detail {

/// The frames of one return address, from the innermost inlined function outwards. Never empty.
std::vector<source_frame> frames_at(const void* return_address);

/// The module and function alone, which need no DWARF.
source_frame symbol_at(const void* return_address);
/// The module alone, which needs no file.
source_frame module_at(const void* return_address);

std::string_view base_name(std::string_view path) noexcept;
/// With a question mark for each control character, which a terminal would obey.
std::string printable(std::string text);

}  // namespace onward::detail
