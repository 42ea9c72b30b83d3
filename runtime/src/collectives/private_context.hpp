#pragma once

// Each window and file talks on a communicator of its own. Its context says so, which lets a report
// name it even on a rank that has not opened it yet, or has closed it.

#include <cstdint>

namespace onward::detail {

enum class context_owner : std::uint8_t { application, window, file };

// From the top: 2 bits of owner, 35 of number, 26 of leader, and the bit of the collectives.
inline constexpr unsigned context_owner_shift = 62;
inline constexpr unsigned context_number_shift = 27;

/// For the `number`th window, or file, whose first member is `leader`.
constexpr std::uint64_t private_context(context_owner owner, std::uint64_t number,
                                        int leader) noexcept {
  return static_cast<std::uint64_t>(owner) << context_owner_shift | number << context_number_shift |
         static_cast<std::uint64_t>(leader) << 1U;
}

constexpr context_owner owner_of(std::uint64_t context) noexcept {
  return static_cast<context_owner>(context >> context_owner_shift);
}

constexpr bool is_private(std::uint64_t context) noexcept {
  return owner_of(context) != context_owner::application;
}

constexpr std::uint64_t private_number(std::uint64_t context) noexcept {
  return (context & ((std::uint64_t{1} << context_owner_shift) - 1)) >> context_number_shift;
}

}  // namespace onward::detail
