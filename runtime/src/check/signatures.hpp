#pragma once

#include <cstdint>
#include <string>

#include <onward/detail/check.hpp>

namespace onward::detail::check {

/// Whether two repeated patterns have the same basic types in their first `bytes`. Basic types are
/// the same if they are stored alike. What a cut pattern leaves unknown counts as agreeing.
bool agree(const pattern& first, const pattern& second, std::uint64_t bytes) noexcept;

/// "4 x MPI_INT", "2 x {MPI_INT, 3 x MPI_DOUBLE}" or "16 bytes".
std::string name_signature(const pattern& repeated, std::uint64_t bytes);

}  // namespace onward::detail::check
