// The origin's side of one-sided access, and the choice of its route: direct, by RDMA or by
// message.

#include <algorithm>
#include <cstring>
#include <string>

#include <onward/layout.hpp>

#include "collectives/collective.hpp"
#include "observe/counters.hpp"
#include "observe/thresholds.hpp"
#include "one_sided/window_state.hpp"

namespace onward::detail {

/// A buffer with its own copy of the layout, which the caller may then free.
class kept_buffer {
 public:
  kept_buffer() = default;
  explicit kept_buffer(const const_buffer& from) : data_(from.data), size_(from.size) {
    if (from.shape != nullptr) shape_ = *from.shape;
  }
  [[nodiscard]] mutable_buffer get() const noexcept {
    return {const_cast<void*>(data_), size_, shape_ ? &*shape_ : nullptr};
  }

 private:
  const void* data_ = nullptr;
  std::size_t size_ = 0;
  std::optional<layout> shape_;
};

struct access_plan {
  int rank = 0;
  request_head head;
  kept_buffer target;  // For its shape alone.
  kept_buffer operand;
  kept_buffer reply;
};

namespace {

[[noreturn]] void throw_stray(const char* operation, int rank) {
  throw error(errc::invalid_argument, operation, rank,
              "the access lies outside that rank's part of the window; check its offset and size");
}

/// Every step starts before the first suspension, so requests leave in the order of their starts.
routine access_by_message(const communicator& comm, window_state& window, const access_plan& plan) {
  window_target& target = window.target(plan.rank);
  tally(counter::message_accesses);
  pending_access pending(window, plan.rank);
  const request_kind kind = plan.head.kind;
  if (kind == request_kind::put || kind == request_kind::accumulate) {
    target.last_write = pending.number;
  }

  const const_buffer operand = plan.operand.get();
  std::vector<std::byte> description;
  if (const layout* shape = plan.target.get().shape) shape->serialize(description);
  window_request request;
  request.head = plan.head;
  request.head.layout_size = description.size();
  request.head.operand_size = operand.size;
  const std::size_t inside = request.holds_operand() ? operand.size : 0;
  if (inside != 0) pack(operand, 0, request.operand.data(), inside);

  const mutable_buffer reply_buffer = plan.reply.get();
  receive_operation reply = comm.receive(reply_buffer, plan.rank, reply_tag);
  std::array sends{
      comm.send(const_buffer{}, plan.rank, hello_tag),
      comm.send(const_buffer{&request, sizeof request.head + inside}, plan.rank, request_tag),
      comm.send(const_buffer{description.data(), description.size()}, plan.rank, sequel_tag),
      comm.send(operand, plan.rank, sequel_tag)};
  const std::array needed{!std::exchange(target.greeted, true), true, !description.empty(),
                          !request.holds_operand()};
  if (reply_buffer.size != 0) reply.start();
  for (std::size_t i = 0; i != sends.size(); ++i) {
    if (needed[i]) sends[i].start();
  }
  for (send_operation& send : sends) {
    if (send.started()) co_await send;
  }
  if (!reply.started()) co_return;
  co_await reply;
  if (!reply.failed() && reply.result().size != reply_buffer.size) throw_stray("read", plan.rank);
}

void access_directly(window_state& window, const window_target& part, const access_plan& plan) {
  tally(counter::direct_accesses);
  const layout* shape = plan.target.get().shape;
  const request_head& head = plan.head;
  std::optional<mutable_buffer> target{{displace(part.data, head.offset), head.size, shape}};
  if (window.dynamic) target = window.locate(head.offset, head.size, shape);
  if (!target) throw_stray("access", plan.rank);
  if (head.kind == request_kind::put) {
    copy(plan.operand.get(), *target);
  } else if (head.kind == request_kind::get) {
    copy(*target, plan.reply.get());
  } else {
    update(*part.locks, head, *target, plan.operand.get(), plan.reply.get());
  }
}

layout::run range_of(const access_plan& plan) {
  const layout* shape = plan.target.get().shape;
  if (shape == nullptr) return {plan.head.offset, plan.head.size};
  const layout::run touched = shape->footprint((plan.head.size - 1) / shape->size() + 1);
  return {plan.head.offset + touched.offset, touched.size};
}

layout::run hull_of(const layout::run& a, const layout::run& b) noexcept {
  if (a.size == 0) return b;
  const std::ptrdiff_t first = std::min(a.offset, b.offset);
  return {first, std::max(a.offset + a.size, b.offset + b.size) - first};
}

/// An update of a part whose adapter owns its 64-bit integers. Whichever routes one origin's
/// updates take, they take effect in order.
routine update_in_order(const communicator& comm, window_state& window, const access_plan& plan) {
  window_target& target = window.target(plan.rank);
  const layout* shape = plan.target.get().shape;
  const layout::run range = range_of(plan);
  std::optional<update_order::turn> turn(std::in_place, window.owner(), target.updates, range);
  co_await *turn;
  state_of(comm).require_intact("accumulate");

  if (belongs_to_adapter(window.parts[plan.rank].rdma, plan.head, shape)) {
    if (overlap(range, target.updated_by_message) && has_rdma_to(window, plan.rank)) {
      routine earlier = synchronise(comm, window, plan.rank, request_kind::flush);
      co_await earlier;
      if (earlier.failed()) co_return;
    }
    bool refused = false;
    routine by_adapter = update_by_rdma(comm, window, plan.rank, plan.head, shape,
                                        plan.operand.get(), plan.reply.get(), refused);
    co_await by_adapter;
    if (!refused || by_adapter.failed()) co_return;
  } else if (target.locks != nullptr) {
    access_directly(window, target, plan);
    co_return;
  }
  routine by_message = access_by_message(comm, window, plan);
  by_message.start();
  target.updated_by_message = hull_of(target.updated_by_message, range);
  target.last_update = window.accesses;
  turn.reset();  // Messages keep their order by themselves.
  co_await by_message;
}

routine run_access(const communicator& comm, window_state& window, access_plan plan,
                   std::array<std::byte, 2 * max_swap_size> swap_values = {}) {
  state_of(comm).require_intact("access");
  if (plan.head.size == 0) co_return;
  if (plan.head.kind == request_kind::compare_and_swap) {
    plan.operand = kept_buffer({swap_values.data(), 2 * plan.head.size});
  }
  const window_target& part = window.target(plan.rank);
  const bool puts = plan.head.kind == request_kind::put;
  const bool updates = !puts && plan.head.kind != request_kind::get;
  if (updates && window.parts[plan.rank].rdma.adapter_owned) {
    pending_access pending(window, plan.rank);
    co_await update_in_order(comm, window, plan);
  } else if (part.locks != nullptr) {
    access_directly(window, part, plan);
  } else if (updates || !has_rdma_to(window, plan.rank)) {
    co_await access_by_message(comm, window, plan);
  } else {
    pending_access pending(window, plan.rank);
    bool refused = false;
    routine by_rdma = transfer_by_rdma(comm, window, plan.rank, plan.head, plan.target.get().shape,
                                       puts ? plan.operand.get() : plan.reply.get(), refused);
    co_await by_rdma;
    if (refused && !by_rdma.failed()) co_await access_by_message(comm, window, plan);
  }
}

access_plan plan_access(const window& owner, const char* name, request_kind kind,
                        const remote_buffer& target, const const_buffer& operand,
                        const mutable_buffer& reply) {
  if (!owner.holds(target)) throw_stray(name, target.rank);
  for (const std::size_t size : {operand.size, reply.size}) {
    if (size == target.size || (size == 0 && operand.size + reply.size != 0)) continue;
    throw error(errc::invalid_argument, name, target.rank,
                "the local buffer has " + std::to_string(size) + " bytes and the remote one " +
                    std::to_string(target.size) + "; make them the same");
  }
  access_plan plan{target.rank,
                   {},
                   kept_buffer({nullptr, target.size, target.shape}),
                   kept_buffer(operand),
                   kept_buffer(reply)};
  plan.head.kind = kind;
  plan.head.offset = target.offset;
  plan.head.size = target.size;
  return plan;
}

void forget_launched(void* context) noexcept {
  auto& access = *static_cast<window_state::launched_access*>(context);
  window_state& window = *access.window;
  if (access.work.failed() && !window.unreported) window.unreported = access.work.error();
  window.launched.erase(access.place);
}

/// Nobody awaits a launched access, so this is all that bounds their memory, here and at targets.
void wait_for_room(window_state& window, call_site site) {
  const auto under_way = [&window] {
    const engine::guard hold(window.owner());
    return window.launched.size();
  };
  if (under_way() < threshold::launched_accesses) return;
  const auto halved = [&] { return under_way() <= threshold::launched_accesses / 2; };
  until room(window.owner(), peer_id::any, halved);
  room.set_site(site);
  room.wait();
}

}  // namespace

routine synchronise(const communicator& comm, window_state& window, int rank, request_kind kind,
                    lock_mode mode) {
  std::uint8_t refused = 0;
  access_plan plan;
  plan.rank = rank;
  plan.head.kind = kind;
  plan.head.exclusive = mode == lock_mode::exclusive ? 1 : 0;
  plan.reply = kept_buffer({&refused, 1});
  window_target& target = window.target(rank);
  const std::uint64_t covered = target.last_write;
  const std::uint64_t covered_update = target.last_update;
  co_await access_by_message(comm, window, plan);
  target.flushed = std::max(target.flushed, covered);
  if (target.last_update == covered_update) target.updated_by_message = {0, 0};
  if (refused != 0) throw_stray("write", rank);
}

}  // namespace onward::detail

namespace onward {

using detail::request_kind;

routine window::put(const_buffer from, remote_buffer to, call_site site) {
  auto plan = detail::plan_access(*this, "put", request_kind::put, to, from, {});
  return detail::named(site, detail::run_access(state().comm, state(), std::move(plan)));
}

routine window::get(mutable_buffer to, remote_buffer from, call_site site) {
  auto plan = detail::plan_access(*this, "get", request_kind::get, from, {}, to);
  return detail::named(site, detail::run_access(state().comm, state(), std::move(plan)));
}

routine window::accumulate(const_buffer operand, remote_buffer target, const reduction& op,
                           mutable_buffer before, call_site site) {
  if (!op || op.calls_user_code() || target.size % op.element_size() != 0) {
    throw error(errc::invalid_argument, "accumulate", target.rank,
                "it takes a predefined reduction, and a whole number of its elements");
  }
  if (op.op() == reduce_op::no_op && before.size != 0) operand = {};
  const auto kind =
      before.size != 0 ? request_kind::fetch_and_accumulate : request_kind::accumulate;
  auto plan = detail::plan_access(*this, "accumulate", kind, target, operand, before);
  plan.head.op = op.op();
  plan.head.type = op.type();
  return detail::named(site, detail::run_access(state().comm, state(), std::move(plan)));
}

routine window::compare_and_swap(const void* expected, const void* desired, remote_buffer target,
                                 void* before, call_site site) {
  if (target.size > detail::max_swap_size || target.shape != nullptr) {
    throw error(errc::invalid_argument, "compare_and_swap", target.rank,
                "it takes one contiguous value of at most 32 bytes");
  }
  auto plan = detail::plan_access(*this, "compare_and_swap", request_kind::compare_and_swap, target,
                                  {}, {before, target.size});
  std::array<std::byte, 2 * detail::max_swap_size> values{};
  std::memcpy(values.data(), expected, target.size);
  std::memcpy(values.data() + target.size, desired, target.size);
  return detail::named(site, detail::run_access(state().comm, state(), std::move(plan), values));
}

void window::launch(routine access) {
  detail::wait_for_room(state(), access.site());
  const detail::engine::guard hold(state().owner());
  auto& all = state().launched;
  const auto place = all.insert(all.end(), {std::move(access), &state()});
  place->place = place;
  place->work.start();
  if (!place->work.notify(&detail::forget_launched, &*place, detail::lane::background)) {
    detail::forget_launched(&*place);
  }
}

}  // namespace onward
