#pragma once

// A context is the 64 bits that keep one communicator's messages from every other's:
//
//   | 63-62 |  61   |  60-5  |      4       |    3-2    |     1      |     0      |
//   | owner | drawn | number | second order | partition | local half | collective |
//
// A communicator within one job has a counted number, which holds its first member's rank, so no
// two of that job are alike. One that spans jobs has a drawn number, 56 bits of a hash. So a
// message of another job never carries a counted context, and a rank refuses a drawn one that it
// has in use.

#include <cstdint>

namespace onward::detail {

/// Each window and file talks on a communicator of its own. Its context says so, which lets a
/// report name it even on a rank that has not opened it yet, or has closed it.
enum class context_owner : std::uint8_t { application, window, file, runtime };

inline constexpr std::uint64_t collective_bit = 1;
/// Set for the communicator of an intercommunicator's local group.
inline constexpr std::uint64_t local_half_bit = 2;
/// The two kinds of message of a partitioned transfer.
inline constexpr std::uint64_t partition_offer_bit = 4;
inline constexpr std::uint64_t partition_data_bit = 8;
/// Set for the communicator that second_order_of() gives.
inline constexpr std::uint64_t second_order_bit = 16;
inline constexpr unsigned context_number_shift = 5;
inline constexpr std::uint64_t drawn_bit = std::uint64_t{1} << 61U;
inline constexpr unsigned context_owner_shift = 62;

constexpr std::uint64_t counted_context(context_owner owner, std::uint64_t number) noexcept {
  return static_cast<std::uint64_t>(owner) << context_owner_shift | number << context_number_shift;
}
constexpr std::uint64_t drawn_context(context_owner owner, std::uint64_t hash) noexcept {
  return counted_context(owner, hash % (drawn_bit >> context_number_shift)) | drawn_bit;
}

constexpr std::uint64_t collective_context(std::uint64_t context) noexcept {
  return context | collective_bit;
}
/// The context of the communicator that a message belongs to.
constexpr std::uint64_t communicator_context(std::uint64_t context) noexcept {
  return context & ~(collective_bit | partition_offer_bit | partition_data_bit | second_order_bit);
}
constexpr bool is_collective(std::uint64_t context) noexcept {
  return (context & collective_bit) != 0;
}
constexpr context_owner owner_of(std::uint64_t context) noexcept {
  return static_cast<context_owner>(context >> context_owner_shift);
}
constexpr bool is_private(std::uint64_t context) noexcept {
  return owner_of(context) != context_owner::application;
}
constexpr std::uint64_t number_of(std::uint64_t context) noexcept {
  return context % drawn_bit >> context_number_shift;
}

/// In the counted number of a window or file, the first member's rank takes this many low bits.
inline constexpr unsigned leader_bits = 26;

inline constexpr std::uint64_t world_context = counted_context(context_owner::application, 0);
inline constexpr std::uint64_t self_context = counted_context(context_owner::application, 1);
/// For what the runtimes of any two processes tell each other; see notices.hpp.
inline constexpr std::uint64_t notice_context =
    collective_context(counted_context(context_owner::runtime, 0));
/// Names the agreement by which the survivors of a job leave it.
inline constexpr std::uint64_t farewell_context = counted_context(context_owner::runtime, 1);

}  // namespace onward::detail
