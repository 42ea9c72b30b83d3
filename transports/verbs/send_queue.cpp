#include "send_queue.hpp"

#include <algorithm>

namespace onward::detail::verbs {

work_chain::work_chain() noexcept {
  ibv_send_wr* following = nullptr;
  for (auto each = requests.rbegin(); each != requests.rend(); ++each) {
    each->verb.sg_list = &each->segment;
    each->verb.next = std::exchange(following, &each->verb);
  }
  lone.segment.addr = reinterpret_cast<std::uintptr_t>(lone.staging.data());
  lone.verb.sg_list = &lone.segment;
  lone.verb.num_sge = 1;
  lone.verb.opcode = IBV_WR_SEND;
}

send_queue::send_queue(adapter& device, work_chain& chain, listener& owner, int peer) noexcept
    : device_(device),
      chain_(chain),
      owner_(owner),
      peer_(peer),
      // Only a completion frees slots, so a queue must never fill with unsignalled sends alone.
      signal_interval_(std::clamp<unsigned>(device.plan().send_slots / 2, 1, 16)),
      free_slots_(device.plan().send_slots) {}

void send_queue::take_chain() noexcept {
  if (chain_.owner != nullptr) chain_.owner->ring();
  chain_.owner = this;
}

/// The requests before the bad one are live.
void send_queue::on_refusal(int result, const ibv_send_wr* bad) noexcept {
  const int code = error_number(result);
  std::size_t live = 0;
  while (live < chain_.length && &chain_.requests[live].verb != bad) ++live;
  drop_chain_from(live);
  owner_.fail(call_failure("ibv_post_send", code));
}

void send_queue::on_lone_refusal(int result) noexcept {
  const int code = error_number(result);
  unbook(chain_.lone.verb);
  owner_.fail(call_failure("ibv_post_send", code));
}

void send_queue::unbook(const ibv_send_wr& request) noexcept {
  const auto id = std::bit_cast<work_id>(request.wr_id);
  if (id.buffer != work_id::no_buffer) device_.pool().return_send_buffer(id.buffer);
  if (id.slots != 0) --chain_.awaited;
  device_.return_completion_entries(1);
}

void send_queue::drop_chain_from(std::size_t first) noexcept {
  for (std::size_t i = first; i < chain_.length; ++i) unbook(chain_.requests[i].verb);
  chain_.length = 0;
}

void send_queue::on_completion(work_id id) noexcept {
  if (id.slots != 0) --chain_.awaited;
  free_slots_ += id.slots;
  device_.return_completion_entries(id.slots);
}

void send_queue::stop() noexcept {
  stopped_ = true;
  if (chain_.owner == this) drop_chain_from(0);
  // The queue pair is kept: destroying it could swallow completions that hold shared buffers.
  ibv_qp_attr stopped{};
  stopped.qp_state = IBV_QPS_ERR;
  if (queue_.handle && device_.api().modify_qp(handle(), &stopped, IBV_QP_STATE) != 0) reset();
}

}  // namespace onward::detail::verbs
