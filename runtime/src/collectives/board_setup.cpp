#include "collectives/board_setup.hpp"

#include <algorithm>
#include <optional>

#include "collectives/algorithms.hpp"

namespace onward::detail {
namespace {

// The kernel allows a process some 65,000 mappings, and most of them are the application's to use.
constexpr int max_boards = 1024;

bool can_share(const communicator& comm) {
  const host_memory* host = table_of(comm).shared_memory();
  const std::span<const int> members = comm.members();
  return host != nullptr && board::count() < max_boards &&
         std::all_of(members.begin(), members.end(),
                     [&](int peer) { return host->shared_with(peer_id{peer}); });
}

}  // namespace

routine set_up_board(const communicator& comm, const collective& call,
                     std::unique_ptr<board>& result) {
  constexpr std::uint64_t no_block = UINT64_MAX;
  host_memory* host = table_of(comm).shared_memory();
  const bool willing = can_share(comm);
  const std::size_t size = board::bytes_for(comm.size());

  std::uint64_t block = no_block;
  if (comm.rank() == 0 && willing) block = host->allocate(size).value_or(no_block);
  const mutable_buffer block_bytes{&block, sizeof block};
  co_await broadcast_by_messages(comm, call, block_bytes, 0);

  mapping memory;
  if (willing && block != no_block && !call.spoiled()) memory = host->map(block, size);
  std::uint8_t mapped = memory ? 1 : 0;
  const mutable_buffer mapped_bytes{&mapped, sizeof mapped};
  const reduction all(reduce_op::minimum, scalar_type::uint8);
  co_await reduce_by_messages(comm, call, mapped_bytes, mapped_bytes, all, no_root);

  // After a failed vote some ranks may use the board, so the block must stay theirs.
  if (call.spoiled()) co_return;
  if (mapped == 1) {
    result = std::make_unique<board>(*host, block, std::move(memory), comm.group(), comm.rank());
  } else if (comm.rank() == 0 && block != no_block) {
    host->release(block, size);
  }
}

}  // namespace onward::detail
