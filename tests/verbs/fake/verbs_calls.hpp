// The rules that each call into libibverbs must keep.
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "objects.hpp"

namespace onward::fake {
inline device* last_to_report = nullptr;  // An asynchronous event does not name its device.

inline std::nullptr_t refuse(int code) {
  errno = code;
  return nullptr;
}

inline bool refused(const std::function<bool(std::size_t)>& rule, std::size_t nth) {
  return rule && rule(nth);
}

inline bool writable(std::uintptr_t page) {
  const auto populate = [](std::uintptr_t at, std::size_t size) {
    return ::madvise(reinterpret_cast<void*>(at), size, MADV_POPULATE_WRITE) == 0;
  };
  return !populate(0, 0) || populate(page, 1);  // Older kernels cannot tell.
}

/// The attributes that a change of state takes, or -1 if there is no such change.
inline int mask_for(ibv_qp_type type, ibv_qp_state from, ibv_qp_state to) {
  const bool reliable = type == IBV_QPT_RC;
  if (to == IBV_QPS_ERR) return 0;
  if (to != from + 1 || to > IBV_QPS_RTS) return -1;
  if (to == IBV_QPS_INIT) {
    return IBV_QP_PKEY_INDEX | IBV_QP_PORT | (reliable ? IBV_QP_ACCESS_FLAGS : IBV_QP_QKEY);
  }
  if (!reliable) return to == IBV_QPS_RTR ? 0 : IBV_QP_SQ_PSN;
  return to == IBV_QPS_RTR ? IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                                 IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER
                           : IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
                                 IBV_QP_MAX_QP_RD_ATOMIC;
}

struct verbs_calls {
  static device& of(ibv_context* context) { return *static_cast<device::context*>(context)->owner; }

  template <class T>
  static T* make(ibv_context* context) {
    auto* made = new T{};
    made->context = context;
    ++of(context).objects_;
    return made;
  }
  template <class T>
  static int destroy(T* object, int users = 0) {
    device& owner = of(object->context);
    if (!owner.require(users == 0, "an object outlives its users")) return EBUSY;
    --owner.objects_;
    delete object;
    return 0;
  }
  static int& users(ibv_pd* pd) { return static_cast<domain*>(pd)->users; }
  static int& users(ibv_cq* cq) { return static_cast<completion_queue*>(cq)->users; }
  static int& users(ibv_srq* srq) { return static_cast<shared_queue*>(srq)->users; }

  // Devices.

  static ibv_device** list(int* count) {
    std::vector<device*> devices = plugged_in();
    if (device* own = devices.empty() ? device_from_environment() : nullptr) devices = {own};
    auto** list = new ibv_device* [devices.size() + 1] {};
    std::ranges::transform(devices, list, [](device* each) { return &each->handle_; });
    *count = static_cast<int>(devices.size());
    return list;
  }

  static ibv_context* open(ibv_device* handle) {
    device& opened = *static_cast<device::handle*>(handle)->owner;
    ibv_context_ops& ops = opened.context_.ops;
    ops.poll_cq = poll;
    ops.req_notify_cq = [](ibv_cq* queue, int) {
      static_cast<completion_queue*>(queue)->armed = true;
      return 0;
    };
    ops.post_send = post_send;
    ops.post_recv = [](ibv_qp* queue, ibv_recv_wr* request, ibv_recv_wr** bad) {
      device& owner = of(queue->context);
      owner.require(queue->state != IBV_QPS_RESET && queue->srq == nullptr,
                    "receives go to a queue that takes them");
      return post_receive(owner, static_cast<queue_pair*>(queue)->own_receives, request, bad);
    };
    ops.post_srq_recv = [](ibv_srq* queue, ibv_recv_wr* request, ibv_recv_wr** bad) {
      device& owner = of(queue->context);
      auto& shared = *static_cast<shared_queue*>(queue);
      const std::size_t before = shared.receives.posted.size();
      const int result = post_receive(owner, shared.receives, request, bad);
      if (owner.spec.defers_shared_receives && before != 0) {
        shared.deferred += shared.receives.posted.size() - before;
      }
      return result;
    };
    ++opened.opened_;
    return &opened.context_;
  }

  static int close(device& owner) {
    if (--owner.opened_ == 0) owner.require(owner.objects_ == 0, "every object is destroyed");
    return 0;
  }

  static int next_event(device& owner, ibv_async_event* event) {
    std::uint64_t one = 0;
    const int descriptor = owner.context_.async_fd;
    if (!owner.require((::fcntl(descriptor, F_GETFL) & O_NONBLOCK) != 0, "no call blocks"))
      return -1;
    std::ignore = ::read(descriptor, &one, sizeof one);
    if (owner.events_.empty()) return errno = EAGAIN, -1;
    *event = owner.events_.front();
    owner.events_.pop_front();
    ++owner.unacknowledged_;
    last_to_report = &owner;
    return 0;
  }
  static void acknowledge_event() { --last_to_report->unacknowledged_; }

  // Memory.

  static ibv_mr* register_memory(ibv_pd* pd, void* data, std::size_t size, int access) {
    device& owner = of(pd->context);
    const bool relaxed = (access & IBV_ACCESS_RELAXED_ORDERING) != 0;
    access &= ~IBV_ACCESS_RELAXED_ORDERING;
    const auto page = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
    const std::uintptr_t first = reinterpret_cast<std::uintptr_t>(data) / page * page;
    const std::size_t pinned =
        (reinterpret_cast<std::uintptr_t>(data) + size - first + page - 1) / page * page;
    const bool writes = (access & IBV_ACCESS_LOCAL_WRITE) != 0;
    counts& counted = owner.counted;
    if (refused(owner.spec.refuses_registration, ++counted.registrations)) return refuse(ENOMEM);
    const bool only_reads = (access & ~IBV_ACCESS_REMOTE_READ) == 0;
    if (!owner.require(size != 0 && (writes || only_reads), "a registration is well formed")) {
      return refuse(EINVAL);
    }
    if (owner.spec.lock_limit == 0) return refuse(EPERM);
    if (counted.pinned + pinned > owner.spec.lock_limit) return refuse(ENOMEM);
    if (writes && !writable(first)) return refuse(EFAULT);

    if (owner.spec.hides_registered_pages) {
      ::madvise(reinterpret_cast<void*>(first), pinned, MADV_DONTFORK);
    }
    counted.relaxed_regions += relaxed ? 1 : 0;
    auto* made = make<region>(pd->context);
    made->pd = pd;
    made->addr = data;
    made->length = size;
    made->lkey = made->rkey = owner.next_number_++;
    made->access = access;
    made->relaxed = relaxed;
    made->pinned = pinned;
    ++users(pd);
    owner.regions_[made->lkey] = made;
    counted.most_pinned = std::max(counted.most_pinned, counted.pinned += pinned);
    counted.most_regions = std::max(counted.most_regions, ++counted.regions);
    return made;
  }

  static int deregister(region* old) {
    device& owner = of(old->context);
    owner.regions_.erase(old->lkey);
    if (owner.spec.hides_registered_pages) ::madvise(old->addr, old->pinned, MADV_DOFORK);
    owner.counted.pinned -= old->pinned;
    --owner.counted.regions;
    owner.counted.relaxed_regions -= old->relaxed ? 1 : 0;
    --users(old->pd);
    return destroy(old);
  }

  // Completions.

  static ibv_comp_channel* create_channel(ibv_context* context) {
    auto* made = make<completion_channel>(context);
    made->fd = of(context).medium_.open_bell();
    return made;
  }

  static int destroy_queue(completion_queue* old) {
    of(old->context).require(old->unacknowledged == 0, "every event is acknowledged");
    std::erase(static_cast<completion_channel*>(old->channel)->events, old);
    --old->channel->refcnt;
    return destroy(old, old->users);
  }

  static int next_completion_event(completion_channel& channel, ibv_cq** queue) {
    if (channel.events.size() <= 1) {
      for (std::array<char, 4096> rings; ::read(channel.fd, rings.data(), rings.size()) > 0;) {
      }
    }
    device& owner = of(channel.context);
    owner.medium_.on_look(owner);
    if (channel.events.empty()) return errno = EAGAIN, -1;
    *queue = channel.events.front();
    ++channel.events.front()->unacknowledged;
    channel.events.pop_front();
    return 0;
  }

  static int poll(ibv_cq* queue, int most, ibv_wc* done) {
    device& owner = of(queue->context);
    owner.medium_.on_look(owner);
    auto& entries = static_cast<completion_queue*>(queue)->entries;
    if (entries.empty() && static_cast<completion_queue*>(queue)->takes_receives) {
      for (shared_queue* shared : owner.shared_queues_) shared->deferred = 0;
    }
    int count = 0;
    for (; count < most && !entries.empty(); ++count, entries.pop_front()) {
      done[count] = entries.front().done;
      owner.queue_pairs_.at(done[count].qp_num)->slots_taken -= entries.front().slots;
    }
    return count;
  }

  // Queue pairs.

  static std::vector<shared_queue*>& shared_queues(ibv_context* context) {
    return of(context).shared_queues_;
  }

  static ibv_qp* create_queue_pair(ibv_pd* pd, const ibv_qp_init_attr& request) {
    device& owner = of(pd->context);
    const device_spec& spec = owner.spec;
    const auto depth = static_cast<std::uint32_t>(spec.max_qp_wr);
    if (request.qp_type == IBV_QPT_RC &&
        refused(spec.refuses_queue_pair, ++owner.counted.queue_pairs)) {
      return refuse(ENOMEM);
    }
    if (request.qp_type == IBV_QPT_UD && spec.transport == IBV_TRANSPORT_IWARP)
      return refuse(EOPNOTSUPP);
    if (request.cap.max_send_wr > depth || request.cap.max_recv_wr > depth ||
        request.cap.max_inline_data > spec.max_inline) {
      return refuse(EINVAL);
    }
    if (*spec.live_queue_pairs == spec.max_qp) return refuse(ENOMEM);
    ++*spec.live_queue_pairs;
    auto* made = make<queue_pair>(pd->context);
    made->pd = pd;
    made->send_cq = request.send_cq;
    made->recv_cq = request.recv_cq;
    made->srq = request.srq;
    made->qp_type = request.qp_type;
    made->qp_num = owner.next_number_++;
    made->created = request;
    made->own_receives.depth = request.cap.max_recv_wr;
    static_cast<completion_queue*>(request.recv_cq)->takes_receives |= request.srq != nullptr;
    count_uses(*made, 1);
    owner.queue_pairs_[made->qp_num] = made;
    return made;
  }

  static void count_uses(queue_pair& queue, int change) {
    users(queue.pd) += change;
    users(queue.send_cq) += change;
    users(queue.recv_cq) += change;
    if (queue.srq != nullptr) users(queue.srq) += change;
  }

  static int destroy_queue_pair(queue_pair* old) {
    device& owner = of(old->context);
    owner.require(owner.unacknowledged_ == 0, "every event is acknowledged");
    for (ibv_cq* queue : {old->send_cq, old->recv_cq}) {  // As mlx5 does.
      std::erase_if(static_cast<completion_queue*>(queue)->entries,
                    [&](const auto& entry) { return entry.done.qp_num == old->qp_num; });
    }
    std::erase_if(owner.events_, [&](const auto& event) { return event.element.qp == old; });
    owner.queue_pairs_.erase(old->qp_num);
    --*owner.spec.live_queue_pairs;
    count_uses(*old, -1);
    return destroy(old);
  }

  static bool resolves(device& owner) {
    return !refused(owner.spec.loses_arp, ++owner.counted.resolutions);
  }

  static bool sound_vector(device& owner, const ibv_ah_attr& vector) {
    return owner.require(
        vector.port_num == 1 &&
            (vector.is_global != 0 ? owner.gid_at(vector.grh.sgid_index) != nullptr
                                   : !owner.spec.ethernet && !owner.spec.needs_grh),
        "an address has the global header that its port needs");
  }

  static int modify(queue_pair& queue, const ibv_qp_attr& wanted, int mask) {
    device& owner = of(queue.context);
    const bool managed =
        owner.spec.transport == IBV_TRANSPORT_IWARP && wanted.qp_state == IBV_QPS_INIT;
    const int needed =
        managed ? IBV_QP_ACCESS_FLAGS : mask_for(queue.qp_type, queue.state, wanted.qp_state);
    if (!owner.require(mask == (needed | IBV_QP_STATE), "a change of state has its exact mask")) {
      return EINVAL;
    }
    if (wanted.qp_state == IBV_QPS_ERR) {
      owner.stop(queue);
      owner.medium_.on_doorbell(owner);
      return 0;
    }
    const auto& refuses = owner.spec.refuses_state;
    if (queue.qp_type == IBV_QPT_RC && refuses && refuses(wanted.qp_state)) return ENOMEM;
    if ((mask & IBV_QP_AV) != 0 && !resolves(owner)) return ETIMEDOUT;
    ibv_qp_attr& kept = queue.attributes;
    if ((mask & IBV_QP_PKEY_INDEX) != 0) kept.pkey_index = wanted.pkey_index;
    if ((mask & IBV_QP_MAX_QP_RD_ATOMIC) != 0) {
      owner.require(wanted.max_rd_atomic <= owner.spec.initiator_depth &&
                        wanted.max_dest_rd_atomic <= owner.spec.responder_depth,
                    "the read depths are within the device's");
      kept.max_rd_atomic = wanted.max_rd_atomic;
    }
    if ((mask & IBV_QP_QKEY) != 0) kept.qkey = wanted.qkey;
    if ((mask & IBV_QP_ACCESS_FLAGS) != 0) kept.qp_access_flags = wanted.qp_access_flags;
    if ((mask & IBV_QP_SQ_PSN) != 0) kept.sq_psn = wanted.sq_psn;
    if ((mask & IBV_QP_AV) != 0) {
      sound_vector(owner, wanted.ah_attr);
      owner.require(wanted.path_mtu <= owner.spec.mtu && wanted.rq_psn < 1U << 24,
                    "the MTU and the sequence number are in range");
      kept.ah_attr = wanted.ah_attr;
      kept.path_mtu = wanted.path_mtu;
      kept.dest_qp_num = wanted.dest_qp_num;
      kept.rq_psn = wanted.rq_psn;
    }
    if ((mask & IBV_QP_TIMEOUT) != 0) {
      owner.require(wanted.timeout != 0 && wanted.retry_cnt < 7 && wanted.rnr_retry < 7,
                    "nothing is retried for ever");
    }
    queue.state = wanted.qp_state;
    return 0;
  }

  static int post_receive(device& owner, receive_queue& queue, ibv_recv_wr* request,
                          ibv_recv_wr** bad) {
    ++owner.counted.receive_posts;
    for (; request != nullptr; request = request->next) {
      if (!owner.require(queue.posted.size() < queue.depth && request->num_sge == 1,
                         "a receive is posted only where there is room")) {
        *bad = request;
        return ENOMEM;
      }
      queue.posted.push_back({request->wr_id, *request->sg_list});
    }
    return 0;
  }

  static bool accept_send(device& owner, queue_pair& queue, const ibv_send_wr& request) {
    const bool is_inline = (request.send_flags & IBV_SEND_INLINE) != 0;
    const std::uint32_t size = request.num_sge == 0 ? 0 : request.sg_list->length;
    const ibv_qp_cap& granted = queue.created.cap;
    const bool may_fetch =
        queue.attributes.max_rd_atomic != 0 || owner.spec.transport == IBV_TRANSPORT_IWARP;
    if (!owner.require(queue.state >= IBV_QPS_RTS, "a queue pair is ready before it sends") ||
        !owner.require(!queue.must_hear_first, "on iWARP the connecting side sends first") ||
        !owner.require(queue.slots_taken < granted.max_send_wr, "a send needs a free slot") ||
        !owner.require(!is_inline || size <= granted.max_inline_data,
                       "inline data fits its grant") ||
        !owner.require(!fetches(request.opcode) || (!is_inline && may_fetch),
                       "a read or an atomic has depth, and is not inline") ||
        !owner.require(request.num_sge == (size == 0 ? 0 : 1), "a segment is never empty") ||
        !owner.require(size <= owner.spec.max_message, "a message fits the port's limit")) {
      return false;
    }
    ++queue.slots_taken;
    posted_send& next = queue.unsent.emplace_back();
    next.id = request.wr_id;
    next.signalled = queue.created.sq_sig_all != 0 || (request.send_flags & IBV_SEND_SIGNALED) != 0;
    const ibv_qp_attr& path = queue.attributes;
    next.to = path.ah_attr;
    auto& head = next.load.head;
    head.type = queue.qp_type;
    head.opcode = request.opcode;
    head.from_qp = queue.qp_num;
    head.to_qp = path.dest_qp_num;
    head.first_psn = path.sq_psn;
    head.mtu = path.path_mtu;
    head.size = size;
    head.partition_key = owner.spec.partition_keys.at(path.pkey_index);
    const bool atomic = fetches(request.opcode) && request.opcode != IBV_WR_RDMA_READ;
    head.key = atomic ? request.wr.atomic.rkey : request.wr.rdma.rkey;
    head.address = request.wr.rdma.remote_addr;
    head.compare_add = request.wr.atomic.compare_add;
    head.swap = request.wr.atomic.swap;
    if (size != 0 && is_inline) {
      const auto* data = reinterpret_cast<const std::byte*>(request.sg_list->addr);
      next.load.data.assign(data, data + size);
    } else if (size != 0) {
      next.unread = *request.sg_list;
    }
    if (queue.qp_type == IBV_QPT_UD) {
      next.to = static_cast<address_handle*>(request.wr.ud.ah)->vector;
      next.load.head.to_qp = request.wr.ud.remote_qpn;
      next.load.head.key = request.wr.ud.remote_qkey;
      return true;
    }
    counts& counted = owner.counted;
    ++counted.work_requests;
    counted.inlined += is_inline ? 1 : 0;
    counted.fetches += fetches(request.opcode) ? 1 : 0;
    counted.bytes_sent += request.opcode == IBV_WR_SEND ? size : 0;
    counted.bytes_written += request.opcode == IBV_WR_RDMA_WRITE ? size : 0;
    return true;
  }

  static int post_send(ibv_qp* queue, ibv_send_wr* request, ibv_send_wr** bad) {
    device& owner = of(queue->context);
    const bool denied =
        queue->qp_type == IBV_QPT_RC && refused(owner.spec.refuses_post, ++owner.counted.doorbells);
    for (; request != nullptr; request = request->next) {
      if (denied || !accept_send(owner, *static_cast<queue_pair*>(queue), *request)) {
        *bad = request;
        errno = 0;
        // mlx5 says that for a full queue too.
        return owner.spec.negates_errors ? -ENOMEM : ENOMEM;
      }
    }
    owner.medium_.on_doorbell(owner);
    return 0;
  }
};

}  // namespace onward::fake
