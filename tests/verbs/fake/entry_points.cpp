// The entry points of libibverbs.

#include "verbs_calls.hpp"

namespace {
ibv_fork_status fork_status = IBV_FORK_UNNEEDED;
std::vector<onward::fake::device*> visible;
}  // namespace

void onward::fake::plug_in(std::vector<device*> devices) { visible = std::move(devices); }
const std::vector<onward::fake::device*>& onward::fake::plugged_in() { return visible; }
void onward::fake::set_fork_status(ibv_fork_status status) { fork_status = status; }

using namespace onward::fake;
using calls = verbs_calls;

ibv_device** ibv_get_device_list(int* count) { return calls::list(count); }
void ibv_free_device_list(ibv_device** list) { delete[] list; }
ibv_context* ibv_open_device(ibv_device* handle) { return calls::open(handle); }
int ibv_close_device(ibv_context* context) { return calls::close(calls::of(context)); }
ibv_fork_status ibv_is_fork_initialized() { return fork_status; }
int ibv_fork_init() { return fork_status = IBV_FORK_ENABLED, 0; }
int ibv_get_async_event(ibv_context* context, ibv_async_event* event) {
  return calls::next_event(calls::of(context), event);
}
void ibv_ack_async_event(ibv_async_event* /*event*/) { calls::acknowledge_event(); }

ibv_pd* ibv_alloc_pd(ibv_context* context) { return calls::make<domain>(context); }
int ibv_dealloc_pd(ibv_pd* pd) {
  return calls::destroy(static_cast<domain*>(pd), calls::users(pd));
}
ibv_mr* ibv_reg_mr_iova2(ibv_pd* pd, void* data, std::size_t size, std::uint64_t /*address*/,
                         unsigned access) {
  return calls::register_memory(pd, data, size, static_cast<int>(access));
}
int ibv_dereg_mr(ibv_mr* mr) { return calls::deregister(static_cast<region*>(mr)); }

ibv_comp_channel* ibv_create_comp_channel(ibv_context* context) {
  return calls::create_channel(context);
}
int ibv_destroy_comp_channel(ibv_comp_channel* channel) {
  ::close(channel->fd);
  return calls::destroy(static_cast<completion_channel*>(channel), channel->refcnt);
}
ibv_cq* ibv_create_cq(ibv_context* context, int size, void* /*cookie*/, ibv_comp_channel* channel,
                      int vector) {
  if (size < 1 || size > calls::of(context).spec.max_cqe || vector >= context->num_comp_vectors) {
    return refuse(EINVAL);
  }
  calls::of(context).counted.queue_entries += size;
  auto* made = calls::make<completion_queue>(context);
  made->cqe = size;
  made->channel = channel;
  ++channel->refcnt;
  return made;
}
int ibv_destroy_cq(ibv_cq* cq) { return calls::destroy_queue(static_cast<completion_queue*>(cq)); }
int ibv_get_cq_event(ibv_comp_channel* channel, ibv_cq** cq, void** /*cookie*/) {
  return calls::next_completion_event(*static_cast<completion_channel*>(channel), cq);
}
void ibv_ack_cq_events(ibv_cq* cq, unsigned count) {
  static_cast<completion_queue*>(cq)->unacknowledged -= static_cast<int>(count);
}

ibv_srq* ibv_create_srq(ibv_pd* pd, ibv_srq_init_attr* request) {
  device& owner = calls::of(pd->context);
  if (!owner.spec.shared_queues) return refuse(EOPNOTSUPP);
  if (std::cmp_greater(request->attr.max_wr, owner.spec.max_srq_wr)) return refuse(EINVAL);
  owner.counted.queue_entries += request->attr.max_wr;
  auto* made = calls::make<shared_queue>(pd->context);
  calls::shared_queues(pd->context).push_back(made);
  made->pd = pd;
  made->receives.depth = request->attr.max_wr;
  ++calls::users(pd);
  return made;
}
int ibv_destroy_srq(ibv_srq* srq) {
  std::erase(calls::shared_queues(srq->context), srq);
  --calls::users(srq->pd);
  return calls::destroy(static_cast<shared_queue*>(srq), calls::users(srq));
}

ibv_qp* ibv_create_qp(ibv_pd* pd, ibv_qp_init_attr* request) {
  return calls::create_queue_pair(pd, *request);
}
int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* wanted, int mask) {
  return calls::modify(*static_cast<queue_pair*>(qp), *wanted, mask);
}
int ibv_destroy_qp(ibv_qp* qp) { return calls::destroy_queue_pair(static_cast<queue_pair*>(qp)); }

ibv_ah* ibv_create_ah(ibv_pd* pd, ibv_ah_attr* vector) {
  if (!calls::sound_vector(calls::of(pd->context), *vector)) return refuse(EINVAL);
  if (!calls::resolves(calls::of(pd->context))) return refuse(ETIMEDOUT);
  auto* made = calls::make<address_handle>(pd->context);
  made->pd = pd;
  made->vector = *vector;
  ++calls::users(pd);
  return made;
}
int ibv_destroy_ah(ibv_ah* ah) {
  --calls::users(ah->pd);
  return calls::destroy(static_cast<address_handle*>(ah));
}

int ibv_query_device(ibv_context* context, ibv_device_attr* limits) {
  const device_spec& spec = calls::of(context).spec;
  *limits = {};
  limits->phys_port_cnt = 1;
  limits->max_qp_wr = spec.max_qp_wr;
  limits->max_cqe = spec.max_cqe;
  limits->max_mr = 1 << 20;
  limits->max_srq = spec.shared_queues ? 1024 : 0;
  limits->max_srq_wr = spec.shared_queues ? spec.max_srq_wr : 0;
  limits->max_qp = spec.max_qp;
  limits->max_qp_rd_atom = spec.responder_depth;
  limits->max_qp_init_rd_atom = spec.initiator_depth;
  limits->atomic_cap = spec.atomics ? IBV_ATOMIC_HCA : IBV_ATOMIC_NONE;
  return 0;
}

int(ibv_query_port)(ibv_context* context, std::uint8_t /*port*/, _compat_ibv_port_attr* out) {
  const device& asked = calls::of(context);
  auto& port = *reinterpret_cast<ibv_port_attr*>(out);
  port.state = asked.spec.state;
  port.active_mtu = asked.spec.mtu;
  port.gid_tbl_len = 32;
  port.max_msg_sz = asked.spec.states_max_message ? asked.spec.max_message : 0;
  port.pkey_tbl_len = static_cast<std::uint16_t>(asked.spec.partition_keys.size());
  port.lid = asked.spec.ethernet ? 0 : asked.lid + asked.spec.lid_shift;
  port.active_width = 2;
  port.active_speed = asked.spec.speed;
  port.link_layer = asked.spec.ethernet ? IBV_LINK_LAYER_ETHERNET : IBV_LINK_LAYER_INFINIBAND;
  port.flags = asked.spec.needs_grh ? IBV_QPF_GRH_REQUIRED : 0;
  return 0;
}

int ibv_query_pkey(ibv_context* context, std::uint8_t /*port*/, int index, __be16* key) {
  *key = htobe16(calls::of(context).spec.partition_keys.at(index));
  return 0;
}

ssize_t _ibv_query_gid_table(ibv_context* context, ibv_gid_entry* entries, std::size_t room,
                             std::uint32_t /*flags*/, std::size_t /*entry_size*/) {
  const std::vector<ibv_gid_entry>& gids = calls::of(context).spec.gids;
  return gids.size() > room ? -EINVAL : std::ranges::copy(gids, entries).out - entries;
}

const char* ibv_event_type_str(ibv_event_type type) {
  if (type == IBV_EVENT_PORT_ERR) return "port error";
  if (type == IBV_EVENT_LID_CHANGE) return "LID change";
  return type == IBV_EVENT_DEVICE_FATAL ? "local catastrophic error" : "another event";
}

const char* ibv_wc_status_str(ibv_wc_status status) {
  if (status == IBV_WC_RETRY_EXC_ERR) return "transport retry counter exceeded";
  return status == IBV_WC_WR_FLUSH_ERR ? "Work Request Flushed Error" : "another error";
}
