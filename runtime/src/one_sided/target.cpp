// The target's side of one-sided access. Each origin has a service of its own, which takes its
// requests one at a time: they keep their order, and an origin that stalls holds up nobody else.

#include <algorithm>
#include <cstring>

#include <onward/layout.hpp>

#include "collectives/collective.hpp"
#include "one_sided/window_state.hpp"

namespace onward::detail {
namespace {

using any_request = window_request<access_batch::capacity>;

void combine_into(const reduction& op, const mutable_buffer& target, const const_buffer& operand) {
  if (target.shape == nullptr && operand.shape == nullptr) {
    return op.combine(target.data, operand.data, target.data, target.size / op.element_size());
  }
  std::array<std::byte, 4096> left;
  std::array<std::byte, 4096> right;
  const std::size_t piece = left.size() / op.element_size() * op.element_size();
  for (std::size_t offset = 0; offset < target.size; offset += piece) {
    const std::size_t size = std::min(piece, target.size - offset);
    pack(target, offset, left.data(), size);
    pack(operand, offset, right.data(), size);
    op.combine(left.data(), right.data(), left.data(), size / op.element_size());
    unpack(target, offset, left.data(), size);
  }
}

/// Whether the sizes in a request from the wire agree with each other.
bool coherent(const request_head& head) noexcept {
  if (head.kind == request_kind::get) return head.operand_size == 0;
  if (head.kind == request_kind::put) return head.operand_size == head.size;
  if (head.kind == request_kind::compare_and_swap) {
    return head.size <= max_swap_size && head.operand_size == 2 * head.size &&
           head.layout_size == 0;
  }
  const std::optional<reduction> op = reduction::find(head.op, head.type);
  return op && head.size % op->element_size() == 0 && head.operand_size <= head.size &&
         head.operand_size % op->element_size() == 0;
}

routine serve_access(const communicator& comm, window_state& window, int origin,
                     const any_request& request, bool& refused_a_write) {
  const routine& self = co_await this_routine{};
  const request_head& head = request.head;
  std::vector<std::byte> scratch(head.layout_size);
  layout shape;
  if (!scratch.empty()) {
    co_await comm.receive(mutable_buffer{scratch.data(), scratch.size()}, origin, sequel_tag);
    if (self.failed()) co_return;
    shape = layout::deserialize(scratch);
  }
  const std::optional<mutable_buffer> found =
      coherent(head) ? window.locate(head.offset, head.size, scratch.empty() ? nullptr : &shape)
                     : std::nullopt;
  const mutable_buffer target = found.value_or(mutable_buffer{});
  refused_a_write |= !found && !returns_data(head.kind);

  const_buffer operand{request.operand.data(), head.operand_size};
  if (head.operand_size > max_inline_operand) {
    // A put lands in place. A refused operand is still received, into nothing.
    scratch.resize(found && head.kind != request_kind::put ? head.operand_size : 0);
    const mutable_buffer landing{scratch.data(), scratch.size()};
    co_await comm.receive(head.kind == request_kind::put ? target : landing, origin, sequel_tag);
    if (found && self.failed()) co_return;
    operand = landing;
  }

  const_buffer reply = target;
  std::vector<std::byte> before;
  if (found && head.kind == request_kind::put) {
    copy(operand, target);
  } else if (found && head.kind != request_kind::get) {
    before.resize(returns_data(head.kind) ? head.size : 0);
    const mutable_buffer old{before.data(), before.size()};
    if (belongs_to_adapter(window.parts[comm.rank()].rdma, head, target.shape)) {
      bool never_refused = false;
      co_await update_by_rdma(comm, window, comm.rank(), head, target.shape, operand, old,
                              never_refused);
    } else {
      update(*window.own->locks, head, target, operand, old);
    }
    reply = old;
  }
  if (returns_data(head.kind)) co_await comm.send(reply, origin, reply_tag);
}

routine serve_origin(const communicator& comm, window_state& window, int origin) {
  part_locks& locks = *window.own->locks;
  // Not cleared, so that only as much of them takes memory as this origin uses.
  any_request request;
  std::array<std::byte, access_batch::capacity> room;
  bool refused_a_write = false;
  while (!window.stopping) {
    receive_operation next =
        comm.receive(mutable_buffer{&request, sizeof request}, origin, request_tag);
    co_await next;
    if (next.failed()) break;
    const request_kind kind = request.head.kind;
    const lock_mode mode = request.head.exclusive != 0 ? lock_mode::exclusive : lock_mode::shared;
    if (kind < request_kind::batch) {
      co_await serve_access(comm, window, origin, request, refused_a_write);
      continue;
    }
    const std::size_t size =
        std::min<std::size_t>(request.head.operand_size, request.operand.size());
    std::optional<update_lock> hold;
    if (size != 0) hold.emplace(locks).require();
    const std::span answer =
        serve_batch(window, {request.operand.data(), size}, room, refused_a_write);
    hold.reset();
    if (kind == request_kind::batch && answer.size() == 1) continue;
    if (kind > request_kind::flush && window.parts[comm.rank()].rdma.adapter_owned) {
      bool never_refused = false;
      routine by_adapter = (kind == request_kind::lock ? lock_by_rdma : unlock_by_rdma)(
          comm, window, comm.rank(), mode, never_refused);
      co_await by_adapter;
      if (by_adapter.failed()) break;
    } else if (kind == request_kind::lock) {
      lock_wait granted(comm, comm.rank(), locks, mode);
      co_await granted;
      if (!granted.held()) break;
    } else if (kind == request_kind::unlock) {
      release(window, locks, mode);
    }
    refused_a_write = false;
    co_await comm.send(const_buffer{answer.data(), answer.size()}, origin, reply_tag);
  }
}

}  // namespace

routine accept_origins(const communicator& comm, window_state& window) {
  const routine& self = co_await this_routine{};
  while (!window.stopping) {
    receive_operation hello = comm.receive(mutable_buffer{}, any_source, hello_tag);
    co_await hello;
    if (hello.failed() || window.stopping) break;
    window.services.push_back(
        named(self.site(), serve_origin(comm, window, hello.result().source)));
    window.services.back().start();
  }
}

std::span<std::byte> serve_batch(window_state& window, std::span<const std::byte> records,
                                 std::span<std::byte> room, bool& refused) {
  std::size_t used = 0;
  const bool whole = access_batch::for_each_in(records, [&](const window_access& access) {
    const request_head head = head_of(access);
    const mutable_buffer result{&room[used], returns_data(head.kind) ? head.size : 0};
    const bool has_room = result.size < room.size() - used;
    if (has_room) used += result.size;
    const std::optional<mutable_buffer> target =
        has_room && coherent(head) ? window.locate(head.offset, head.size, nullptr) : std::nullopt;
    if (!target) {
      refused = true;
    } else if (head.kind == request_kind::put) {
      std::memcpy(target->data, access.operand.data, head.size);
    } else if (head.kind == request_kind::get) {
      std::memcpy(result.data, target->data, head.size);
    } else {
      apply_update(head, *target, access.operand, result);
    }
  });
  refused |= !whole;
  room[used] = refused ? std::byte{1} : std::byte{0};
  return room.first(used + 1);
}

void update(part_locks& locks, const request_head& head, const mutable_buffer& target,
            const const_buffer& operand, const mutable_buffer& before) {
  const update_lock hold(locks);
  hold.require();
  apply_update(head, target, operand, before);
}

void apply_update(const request_head& head, const mutable_buffer& target,
                  const const_buffer& operand, const mutable_buffer& before) {
  if (before.size != 0) copy(target, before);
  if (head.kind == request_kind::compare_and_swap) {
    const auto* expected = static_cast<const std::byte*>(operand.data);
    if (std::memcmp(target.data, expected, target.size) == 0) {
      std::memcpy(target.data, expected + target.size, target.size);
    }
  } else if (operand.size != 0) {
    combine_into(reduction(head.op, head.type), {target.data, operand.size, target.shape}, operand);
  }
}

void release(window_state& window, part_locks& locks, lock_mode mode) noexcept {
  const std::int32_t change = mode == lock_mode::exclusive ? 1 : -1;
  const bool free = locks.holders.fetch_add(change) + change == 0;
  if (!free || locks.waiters.load() == 0 || &locks == &window.private_locks) return;
  host_memory& host = *window.host();
  for (const int member : window.comm.members()) {
    if (host.shared_with(peer_id{member})) host.wake(peer_id{member});
  }
}

}  // namespace onward::detail
