#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

// clang-format off
#define ONWARD_COUNTERS(ROW)                                                                      \
  ROW(eager_sends, "Messages that left whole, on credit.")                                        \
  ROW(rendezvous_sends, "Messages that waited for their receive before their data left.")         \
  ROW(bulk_sends, "Those of them whose data went straight into the receiver's buffer.")           \
  ROW(backlogged_sends, "Messages that had to wait for room in their transport.")                 \
  ROW(unexpected_messages, "Messages that arrived before their receive.")                         \
  ROW(baton_frames, "Frames in shared memory that went in their pair's baton.")                   \
  ROW(shuttle_bodies, "Bodies of frames that went in their pair's shuttle.")                      \
  ROW(ring_bodies, "Bodies too long for a slot that went in the ring instead.")                   \
  ROW(mailbox_frames, "Frames in shared memory that went in their reader's mailbox.")             \
  ROW(trials_by_attach, "Long receives for which timing chose cross-memory attach.")              \
  ROW(trials_by_ring, "Long receives for which timing chose the ring.")                           \
  ROW(attach_copies, "Messages, or halves of them, copied here by cross-memory attach.")          \
  ROW(sleeps, "Waits that gave up their core.")                                                   \
  ROW(sleep_membarriers, "Sleeps that had to interrupt every core that runs a rank.")             \
  ROW(background_turns, "Times that the progress thread took over from the application.")         \
  ROW(board_collectives, "Collectives that could use shared memory within each host.")            \
  ROW(message_collectives, "Collectives by messages.")                                            \
  ROW(reductions_by_halving, "Reductions by messages that halved their operands.")                \
  ROW(reductions_in_shares, "Reductions in shared memory in which each rank combined a share.")   \
  ROW(pipelined_broadcasts, "Broadcasts by messages that went in pieces.")                        \
  ROW(tree_gathers, "Gathers and scatters through a tree.")                                       \
  ROW(ring_allgathers, "Allgathers round a ring.")                                                \
  ROW(alltoalls_in_hops, "Alltoalls whose blocks were forwarded in hops.")                        \
  ROW(direct_accesses, "One-sided accesses by loads and stores.")                                 \
  ROW(desk_batches, "Batches of one-sided accesses that their target took from its desk.")        \
  ROW(attach_accesses, "One-sided accesses, or runs of small ones, by cross-memory attach.")      \
  ROW(rdma_accesses, "One-sided accesses and locks by RDMA.")                                     \
  ROW(message_accesses, "One-sided accesses and synchronisations by messages.")
// clang-format on

namespace onward::detail {

enum class counter : std::uint8_t {
#define ONWARD_ROW(name, help) name,
  ONWARD_COUNTERS(ONWARD_ROW)
#undef ONWARD_ROW
      count
};

[[gnu::visibility("hidden")]] extern constinit std::array<std::atomic<std::uint64_t>,
                                                          static_cast<std::size_t>(counter::count)>
    counter_values;

/// Needs the engine's lock, and so is a plain increment. The atomic is for readers.
inline void tally(counter which) noexcept {
  std::atomic<std::uint64_t>& value = counter_values[static_cast<std::size_t>(which)];
  value.store(value.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
}

}  // namespace onward::detail
