#include "collectives/pairwise.hpp"

#include <cstring>

#include "collectives/run.hpp"

namespace onward::detail {
namespace {

struct messages_left {
  std::vector<outgoing_block> outgoing;
  std::vector<incoming_block> incoming;
};

/// One round, in which each part holds the size of its block, and the block if it fits. Longer ones
/// are left for messages.
class sized_parts_plan {
 public:
  static constexpr bool writes_parts = true;

  sized_parts_plan(routine& self, const collective& call, const pairwise_blocks& all,
                   messages_left& left) noexcept
      : self_(self), call_(call), all_(all), left_(left) {}

  [[nodiscard]] int writer() const noexcept { return all_.sender; }
  [[nodiscard]] int reader() const noexcept { return all_.receiver; }
  static std::size_t rounds() noexcept { return 1; }
  static std::size_t payload_size(std::size_t /*round*/) noexcept { return board::max_payload; }

  void write(std::size_t /*round*/, const board& shared) const {
    const std::size_t room = shared.part_size();
    for (int to = 0; to != shared.size(); ++to) {
      if (!all_.has(shared.rank(), to)) continue;
      const const_buffer block = all_.sent_to(to);
      std::byte* part = shared.part_of(shared.rank(), to, room);
      std::memcpy(part, &block.size, header);
      if (header + block.size <= room) {
        pack(block, 0, part + header, block.size);
      } else {
        left_.outgoing.push_back({block, to});
      }
    }
  }

  void read(std::size_t /*round*/, const board& shared) const {
    const std::size_t room = shared.part_size();
    for (int from = 0; from != shared.size(); ++from) {
      if (!all_.has(from, shared.rank())) continue;
      const mutable_buffer block = all_.received_from(from);
      const std::byte* part = shared.part_of(from, shared.rank(), room);
      std::size_t size = 0;
      std::memcpy(&size, part, header);
      if (header + size > room) {
        left_.incoming.push_back({block, from});
        continue;
      }
      unpack(block, 0, part + header, std::min(size, block.size));
      if (size != block.size) self_.fail(call_.wrong_size({block, from}, size));
    }
  }

 private:
  static constexpr std::size_t header = sizeof(std::size_t);

  routine& self_;
  const collective& call_;
  const pairwise_blocks& all_;
  messages_left& left_;
};

// Ranks start at different peers. Empty blocks are sent too, so that a pair that disagrees about
// one finds out.
messages_left all_as_messages(const communicator& comm, const pairwise_blocks& all) {
  const int size = comm.size();
  const int rank = comm.rank();
  messages_left left;
  for (int distance = 1; distance < size; ++distance) {
    const int to = (rank + distance) % size;
    const int from = (rank - distance + size) % size;
    if (all.has(rank, to)) left.outgoing.push_back({all.sent_to(to), to});
    if (all.has(from, rank)) left.incoming.push_back({all.received_from(from), from});
  }
  return left;
}

/// A peer waits for each of these, even if this rank was sent a block of the wrong size.
routine send_what_is_left(const communicator& comm, const collective& call,
                          const pairwise_blocks& all, messages_left& left) {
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

routine exchange_directly(const communicator& comm, const collective& call, pairwise_blocks all) {
  routine& self = co_await this_routine{};
  messages_left left;
  if (!call.on_boards()) {
    left = all_as_messages(comm, all);
  } else if (leftover rest = start_on_board(call, sized_parts_plan(self, call, all, left))) {
    co_await *rest;
  }
  if (left.outgoing.empty() && left.incoming.empty()) co_return;
  call.leave_board();
  co_await send_what_is_left(comm, call, all, left);
}

}  // namespace onward::detail
