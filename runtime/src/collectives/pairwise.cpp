#include "collectives/pairwise.hpp"

#include <cstring>

#include "observe/thresholds.hpp"

namespace onward::detail {
namespace {

constexpr std::size_t part_header = sizeof(std::size_t);

/// A peer waits for each of these, even if this rank was sent a block of the wrong size.
routine send_what_is_left(const communicator& comm, const collective& call, pairwise_blocks all,
                          blocks_left left) {
  if (left.wrong) {
    const auto [from, size] = *left.wrong;
    (co_await this_routine{}).fail(call.wrong_size({all.received_from(from), from}, size));
  }
  const auto in_place = [&](const outgoing_block& block) {
    return all.has(block.to, comm.rank()) && same_memory(block.data, all.received_from(block.to));
  };
  std::size_t to_save = 0;
  for (const outgoing_block& block : left.outgoing)
    to_save += in_place(block) ? block.data.size : 0;
  scratch saved(to_save);
  for (outgoing_block& block : left.outgoing) {
    if (to_save == 0 || !in_place(block)) continue;
    to_save -= block.data.size;
    const mutable_buffer spare = saved.part(to_save, block.data.size);
    copy_unless_in_place(block.data, spare);
    block.data = spare;
  }

  // A bound on the messages in flight. It needs lists that are in step on all ranks, which those
  // that a board leaves are not.
  const bool has_root = all.sender != all.receiver;
  const std::size_t window = call.on_boards() ? SIZE_MAX : has_root ? 256 : 32;
  co_await call.transfer(left.outgoing, left.incoming, window);
}

}  // namespace

// Ranks start at different peers. Empty blocks are sent too, so that a pair that disagrees about
// one finds out.
routine exchange_by_messages(const communicator& comm, const collective& call,
                             pairwise_blocks all) {
  const int size = comm.size();
  const int rank = comm.rank();
  all.copy_own(rank);
  blocks_left left;
  for (int distance = 1; distance < size; ++distance) {
    const int to = (rank + distance) % size;
    const int from = (rank - distance + size) % size;
    if (all.has(rank, to)) left.outgoing.push_back({all.sent_to(to), to});
    if (all.has(from, rank)) left.incoming.push_back({all.received_from(from), from});
  }
  return send_what_is_left(comm, call, all, std::move(left));
}

void sized_parts_plan::write(std::size_t /*round*/, const board& shared) noexcept {
  const std::size_t room = shared.part_size();
  for (int to = 0; to != shared.size(); ++to) {
    if (to == shared.rank() || !all_.has(shared.rank(), to)) continue;
    const const_buffer block = all_.sent_to(to);
    std::byte* part = shared.part_of(shared.rank(), to, room);
    std::memcpy(part, &block.size, part_header);
    if (part_header + block.size <= room) {
      pack(block, 0, part + part_header, block.size);
    } else {
      left_.outgoing.push_back({block, to});
    }
  }
  if (all_.sender != no_root) all_.copy_own(shared.rank());  // A scatter's root reads nothing.
}

void sized_parts_plan::read(std::size_t /*round*/, const board& shared) noexcept {
  const std::size_t room = shared.part_size();
  for (int from = 0; from != shared.size(); ++from) {
    if (from == shared.rank() || !all_.has(from, shared.rank())) continue;
    const mutable_buffer block = all_.received_from(from);
    const std::byte* part = shared.part_of(from, shared.rank(), room);
    // The copy must wait for the size, but its cache lines need not.
    const std::size_t early =
        std::min({part_header + block.size, room, threshold::body_read_ahead});
    for (std::size_t i = 64; i < early; i += 64) __builtin_prefetch(part + i);
    std::size_t size = 0;
    std::memcpy(&size, part, part_header);
    if (part_header + size > room) {
      left_.incoming.push_back({block, from});
      continue;
    }
    unpack(block, 0, part + part_header, std::min(size, block.size));
    if (size != block.size && !left_.wrong) left_.wrong = {from, size};
  }
  all_.copy_own(shared.rank());
}

routine sized_parts_plan::sequel(const collective& call) {
  call.leave_board();
  return send_what_is_left(call.comm(), call, all_, std::move(left_));
}

}  // namespace onward::detail
