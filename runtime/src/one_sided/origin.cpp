// The origin's side of one-sided access, and the choice of its route: direct, within the
// host, by RDMA or by message.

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

  [[nodiscard]] window_access view() const noexcept {
    return {head.kind,     {rank, head.offset, head.size, target.get().shape},
            operand.get(), reply.get(),
            head.op,       head.type};
  }
};

error stray_access(const char* operation, int rank) {
  return {errc::invalid_argument, operation, rank,
          "the access lies outside that rank's part of the window; check its offset and size"};
}

namespace {

constexpr std::size_t most_spare_batches = 32;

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
  window_request<max_inline_operand> request;
  request.head = plan.head;
  request.head.layout_size = description.size();
  request.head.operand_size = operand.size;
  const std::size_t inside = operand.size <= max_inline_operand ? operand.size : 0;
  if (inside != 0) pack(operand, 0, request.operand.data(), inside);

  const mutable_buffer reply_buffer = plan.reply.get();
  receive_operation reply = comm.receive(reply_buffer, plan.rank, reply_tag);
  std::array sends{
      comm.send(const_buffer{}, plan.rank, hello_tag),
      comm.send(const_buffer{&request, sizeof request.head + inside}, plan.rank, request_tag),
      comm.send(const_buffer{description.data(), description.size()}, plan.rank, sequel_tag),
      comm.send(operand, plan.rank, sequel_tag)};
  const std::array needed{!std::exchange(target.greeted, true), true, !description.empty(),
                          inside != operand.size};
  if (reply_buffer.size != 0) reply.start();
  for (std::size_t i = 0; i != sends.size(); ++i) {
    if (needed[i]) sends[i].start();
  }
  for (send_operation& send : sends) {
    if (send.started()) co_await send;
  }
  if (!reply.started()) co_return;
  co_await reply;
  if (!reply.failed() && reply.result().size != reply_buffer.size) {
    throw stray_access("read", plan.rank);
  }
}

/// Returns false for a stray access to a dynamic window.
bool try_directly(const window_target& part, const window_access& access) {
  const remote_buffer& range = access.target;
  std::optional<mutable_buffer> target{
      {displace(part.data, range.offset), range.size, range.shape}};
  if (part.window.dynamic) target = part.window.locate(range.offset, range.size, range.shape);
  if (!target) return false;
  tally(counter::direct_accesses);
  if (access.kind == request_kind::put) {
    copy(access.operand, *target);
  } else if (access.kind == request_kind::get) {
    copy(*target, access.result);
  } else {
    update(*part.locks, head_of(access), *target, access.operand, access.result);
  }
  return true;
}

/// Returns whether the access is done. If not, no earlier one is still held back.
bool try_at_once(window_target& target, const window_access& access) {
  if (access.target.size == 0) return true;
  if (is_update(access.kind) && target.window.parts[target.rank].rdma.adapter_owned) return false;
  if (target.mapped) return try_directly(target, access);
  dispatch_batch(target);
  return try_on_host(target, access);
}

/// Returns false if the access is better off alone.
bool try_to_batch(window_target& target, const window_access& access) {
  if (target.mapped || access.target.size == 0 || !access_batch::takes(access) ||
      target.window.parts[target.rank].rdma.registered) {
    return false;
  }
  if (!target.batch.has_room_for(access)) dispatch_batch(target);
  target.batch.add(access);
  target.window.clerk.remember(target);
  return true;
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
  } else if (target.mapped) {
    try_directly(target, plan.view());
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
                   std::array<std::byte, 2 * max_swap_size> swap_values) {
  state_of(comm).require_intact("access");
  if (plan.head.kind == request_kind::compare_and_swap) {
    plan.operand = kept_buffer({swap_values.data(), 2 * plan.head.size});
  }
  window_target& part = window.target(plan.rank);
  if (try_at_once(part, plan.view())) co_return;
  const bool puts = plan.head.kind == request_kind::put;
  const bool updates = is_update(plan.head.kind);
  if (updates && window.parts[plan.rank].rdma.adapter_owned) {
    pending_access pending(window, plan.rank);
    co_await update_in_order(comm, window, plan);
  } else if (part.mapped) {
    throw stray_access("access", plan.rank);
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

routine check_and_perform(window& owner, const char* name, const window_access& access,
                          call_site site) {
  const remote_buffer& target = access.target;
  if (!owner.holds(target)) throw stray_access(name, target.rank);
  const std::size_t operand =
      access.kind == request_kind::compare_and_swap ? 0 : access.operand.size;
  for (const std::size_t size : {operand, access.result.size}) {
    if (size == target.size || (size == 0 && operand + access.result.size != 0)) continue;
    throw error(errc::invalid_argument, name, target.rank,
                "the local buffer has " + std::to_string(size) + " bytes and the remote one " +
                    std::to_string(target.size) + "; make them the same");
  }
  return window_calls::perform(owner, access, site);
}

void forget_launched(void* context) noexcept {
  auto& access = *static_cast<window_state::launched_access*>(context);
  window_state& window = *access.window;
  if (access.work.failed()) window.report_later(access.work.error());
  window.launched.erase(access.place);
}

void start_unawaited(window_state& window, routine access) {
  const auto place = window.launched.insert(window.launched.end(), {std::move(access), &window});
  place->place = place;
  place->work.start();
  if (!place->work.notify(&forget_launched, &*place, lane::background)) forget_launched(&*place);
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
  window_target& target = window.target(rank);
  tally(counter::message_accesses);
  pending_access pending(window, rank);
  if (window.spare_batches.empty()) window.spare_batches.emplace_back();
  access_batch batch = std::exchange(target.batch, std::move(window.spare_batches.back()));
  window.spare_batches.pop_back();
  if (batch.writes()) target.last_write = pending.number;
  const std::uint64_t covered = target.last_write;
  const std::uint64_t covered_update = target.last_update;

  const request_head head{.kind = kind, .exclusive = mode == lock_mode::exclusive};
  const std::span room = batch.room_for_answer();
  receive_operation answer =
      comm.receive(mutable_buffer{room.data(), room.size()}, rank, reply_tag);
  send_operation hello = comm.send(const_buffer{}, rank, hello_tag);
  send_operation request = comm.send(batch.as_message(head), rank, request_tag);
  if (kind != request_kind::batch || batch.reads()) answer.start();
  if (!std::exchange(target.greeted, true)) hello.start();
  co_await request;
  if (hello.started()) co_await hello;
  bool refused = false;
  if (answer.started()) {
    co_await answer;
    refused = !answer.failed() && !batch.accept(room.first(answer.result().size));
    target.flushed = std::max(target.flushed, covered);
    if (target.last_update == covered_update) target.updated_by_message = {0, 0};
  }
  batch.clear();
  if (window.spare_batches.size() < most_spare_batches) {
    window.spare_batches.push_back(std::move(batch));
  }
  if (refused) throw stray_access("access", rank);
}

void dispatch_batch(window_target& target) {
  if (try_batch_on_host(target)) return;
  window_state& window = target.window;
  start_unawaited(window,
                  named({"a batch of one-sided accesses"},
                        synchronise(window.comm, window, target.rank, request_kind::batch)));
}

window_access accumulation(const const_buffer& operand, const remote_buffer& target,
                           const reduction& op, const mutable_buffer& before) {
  if (!op || op.calls_user_code() ||
      (target.size != op.element_size() && target.size % op.element_size() != 0)) {
    throw error(errc::invalid_argument, "accumulate", target.rank,
                "it takes a predefined reduction, and a whole number of its elements");
  }
  const bool fetches = before.size != 0;
  return {fetches ? request_kind::fetch_and_accumulate : request_kind::accumulate,
          target,
          fetches && op.op() == reduce_op::no_op ? const_buffer{} : operand,
          before,
          op.op(),
          op.type()};
}

void window_calls::issue(window& owner, const window_access& access, call_site site) {
  window_state& window = owner.state();
  bool taken = false;
  {
    const engine::guard hold(window.owner());
    window_target& target = window.target(access.target.rank);
    taken = !state_of(window.comm).is_broken() &&
            (try_to_batch(target, access) || try_at_once(target, access));
    if (taken && window.launched.size() < threshold::launched_accesses) return;
  }
  taken ? wait_for_room(window, site) : owner.launch(perform(owner, access, site));
}

bool window_calls::try_perform(window& owner, const window_access& access) {
  window_state& window = owner.state();
  const engine::guard hold(window.owner());
  return !state_of(window.comm).is_broken() &&
         try_at_once(window.target(access.target.rank), access);
}

routine window_calls::perform(window& owner, const window_access& access, call_site site) {
  access_plan plan{access.target.rank, head_of(access),
                   kept_buffer({nullptr, access.target.size, access.target.shape}),
                   kept_buffer(access.operand), kept_buffer(access.result)};
  std::array<std::byte, 2 * max_swap_size> values{};
  if (access.kind == request_kind::compare_and_swap) {
    std::memcpy(values.data(), access.operand.data, access.operand.size);
  }
  window_state& window = owner.state();
  return named(site, run_access(window.comm, window, std::move(plan), values));
}

}  // namespace onward::detail

namespace onward {

using detail::request_kind;

routine window::put(const_buffer from, remote_buffer to, call_site site) {
  return detail::check_and_perform(*this, "put", {request_kind::put, to, from}, site);
}

routine window::get(mutable_buffer to, remote_buffer from, call_site site) {
  return detail::check_and_perform(*this, "get", {request_kind::get, from, {}, to}, site);
}

routine window::accumulate(const_buffer operand, remote_buffer target, const reduction& op,
                           mutable_buffer before, call_site site) {
  return detail::check_and_perform(*this, "accumulate",
                                   detail::accumulation(operand, target, op, before), site);
}

routine window::compare_and_swap(const void* expected, const void* desired, remote_buffer target,
                                 void* before, call_site site) {
  if (target.size > detail::max_swap_size || target.shape != nullptr) {
    throw error(errc::invalid_argument, "compare_and_swap", target.rank,
                "it takes one contiguous value of at most 32 bytes");
  }
  std::array<std::byte, 2 * detail::max_swap_size> values{};
  std::memcpy(values.data(), expected, target.size);
  std::memcpy(values.data() + target.size, desired, target.size);
  return detail::check_and_perform(*this, "compare_and_swap",
                                   {request_kind::compare_and_swap,
                                    target,
                                    {values.data(), 2 * target.size},
                                    {before, target.size}},
                                   site);
}

void window::launch(routine access) {
  detail::wait_for_room(state(), access.site());
  const detail::engine::guard hold(state().owner());
  detail::start_unawaited(state(), std::move(access));
}

}  // namespace onward
