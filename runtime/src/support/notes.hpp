#pragma once

#include <string>
#include <string_view>

namespace onward::detail {

/// From here on, notes name this rank.
void set_note_rank(int rank) noexcept;

/// Writes one line, "onward: rank R on HOST: text", to standard error.
void note(std::string_view text) noexcept;

std::string host_name();

/// Throws onward::error for a system call that failed: "what: errno's text", and for a limit
/// that was hit, its value and how to raise it.
[[noreturn]] void throw_system_failure(const std::string& what);

}  // namespace onward::detail
