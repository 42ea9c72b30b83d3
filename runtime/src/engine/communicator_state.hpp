#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include <onward/communicator.hpp>

namespace onward::detail {

/// Contexts are even. The odd number above each is the context of its collectives.
inline constexpr std::uint64_t world_context = 0;
inline constexpr std::uint64_t self_context = 2;
constexpr std::uint64_t collective_context(std::uint64_t context) noexcept { return context | 1U; }
constexpr bool is_collective(std::uint64_t context) noexcept { return (context & 1U) != 0; }

/// What the collectives remember about one communicator; they define it.
struct collective_state;

struct communicator_state : communicator_view {
  std::shared_ptr<const std::vector<int>> group;  // Owns `members`; duplicates share it.
  std::shared_ptr<collective_state> collectives;
};

/// `context` must be the same on every member, and new to each: see engine::new_context.
communicator make_communicator(engine& owner, std::uint64_t context,
                               std::shared_ptr<const std::vector<int>> group, int rank);

}  // namespace onward::detail
