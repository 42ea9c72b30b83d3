// What the adapter does by itself, between the calls in verbs_calls.hpp.

#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "objects.hpp"

namespace onward::fake {
namespace {

void ring(int bell) {
  const std::uint64_t one = 1;
  std::ignore = ::write(bell, &one, sizeof one);
}

queue_pair* pick(const std::map<std::uint32_t, queue_pair*>& all,
                 std::deque<posted_send> queue_pair::*stage, std::uint64_t choice) {
  std::vector<queue_pair*> ready;
  for (const auto& [number, queue] : all) {
    if (!(queue->*stage).empty()) ready.push_back(queue);
  }
  return ready.empty() ? nullptr : ready[choice % ready.size()];
}

/// In a failed completion only these fields are valid, so the others are made to mislead.
ibv_wc completion_of(const queue_pair& queue, std::uint64_t id, ibv_wc_status status,
                     ibv_wc_opcode opcode, std::uint32_t size) {
  ibv_wc done{};
  done.wr_id = id;
  done.status = status;
  done.qp_num = queue.qp_num;
  done.opcode = status == IBV_WC_SUCCESS ? opcode : IBV_WC_COMP_SWAP;
  done.byte_len = status == IBV_WC_SUCCESS ? size : UINT32_MAX;
  return done;
}

}  // namespace

int medium::open_bell() { return ::eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC); }

device::device(device_spec wanted, std::uint16_t own_lid, medium& wires)
    : spec(std::move(wanted)), lid(own_lid), medium_(wires) {
  handle_.owner = context_.owner = this;
  handle_.transport_type = spec.transport;
  spec.name.copy(handle_.name, sizeof handle_.name - 1);
  spec.sysfs_directory.copy(handle_.ibdev_path, sizeof handle_.ibdev_path - 1);
  if (!spec.live_queue_pairs) spec.live_queue_pairs = std::make_shared<int>();
  context_.device = &handle_;
  context_.num_comp_vectors = 2;
  context_.async_fd = ::eventfd(0, EFD_SEMAPHORE | EFD_CLOEXEC);  // Blocking, like the real one.
  if (spec.gids.empty() && !spec.ethernet) {
    ibv_gid_entry& only = spec.gids.emplace_back();
    only.gid.raw[0] = 0xfe;
    only.gid.raw[1] = 0x80;
    only.gid.global.interface_id = htobe64(lid);
    only.port_num = 1;
  } else if (spec.gids.empty() && spec.has_ip) {
    ibv_gid_entry& only = spec.gids.emplace_back();
    only.gid.global.interface_id = htobe64(0xffff'c612'0000U + lid);  // In 198.18.0.0/16.
    only.gid_type = IBV_GID_TYPE_ROCE_V2;
    only.port_num = 1;
  }
}

device::~device() {
  require(opened_ == 0, "a device is closed in the end");
  ::close(context_.async_fd);
}

bool device::require(bool kept, const char* duty) {
  if (!kept) medium_.on_breach("LID " + std::to_string(lid) + " broke the rule that " + duty);
  return kept;
}

const ibv_gid_entry* device::gid_at(std::uint32_t index) const {
  const auto found = std::ranges::find(spec.gids, index, &ibv_gid_entry::gid_index);
  return found == spec.gids.end() ? nullptr : &*found;
}

std::byte* device::resolve(std::uint32_t key, std::uint64_t address, std::size_t size, int access) {
  const auto found = regions_.find(key);
  if (!require(found != regions_.end(), "memory stays registered until its work is done")) {
    return nullptr;
  }
  region& holder = *found->second;
  const auto first = reinterpret_cast<std::uintptr_t>(holder.addr);
  if (!require(address >= first && address + size <= first + holder.length,
               "work stays within its region") ||
      !require((holder.access & access) == access, "a region allows the access")) {
    return nullptr;
  }
  auto* pages =
      holder.old_pages.empty() ? static_cast<std::byte*>(holder.addr) : holder.old_pages.data();
  return pages + (address - first);
}

void device::detach_pages(const void* data, std::size_t size) {
  const auto* begin = static_cast<const std::byte*>(data);
  for (const auto& [key, holder] : regions_) {
    const auto* first = static_cast<const std::byte*>(holder->addr);
    if (holder->old_pages.empty() && first < begin + size && begin < first + holder->length) {
      holder->old_pages.assign(first, first + holder->length);
    }
  }
}

bool device::transmit(std::uint64_t choice) {
  queue_pair* queue = pick(queue_pairs_, &queue_pair::unsent, choice);
  if (queue == nullptr) return false;
  const bool after_error = !queue->sent.empty() && queue->sent.back().status != IBV_WC_SUCCESS;
  posted_send& next = queue->sent.emplace_back(std::move(queue->unsent.front()));
  queue->unsent.pop_front();
  if (after_error || queue->state == IBV_QPS_ERR) {
    next.status = IBV_WC_WR_FLUSH_ERR;
    return true;
  }
  const bool fetch = fetches(next.load.head.opcode);
  if (next.unread && !fetch) {
    const std::byte* source = resolve(next.unread->lkey, next.unread->addr, next.unread->length, 0);
    if (source == nullptr) {
      next.status = IBV_WC_LOC_PROT_ERR;
      return true;
    }
    next.load.data.assign(source, source + next.unread->length);
  }
  const ibv_wc_status status = medium_.carry(*this, next.to, next.load);
  next.status = queue->qp_type == IBV_QPT_UD ? IBV_WC_SUCCESS : status;
  if (fetch && status == IBV_WC_SUCCESS) {
    const int access = IBV_ACCESS_LOCAL_WRITE |
                       (spec.transport == IBV_TRANSPORT_IWARP ? IBV_ACCESS_REMOTE_WRITE : 0);
    std::byte* sink = resolve(next.unread->lkey, next.unread->addr, next.unread->length, access);
    if (sink != nullptr) std::ranges::copy(next.load.data, sink);
  }
  next.load.data = std::vector<std::byte>();
  return true;
}

bool device::complete(std::uint64_t choice) {
  queue_pair* queue = pick(queue_pairs_, &queue_pair::sent, choice);
  if (queue == nullptr) return false;
  const posted_send done = std::move(queue->sent.front());
  queue->sent.pop_front();
  ++queue->unreported;
  if (done.signalled || done.status != IBV_WC_SUCCESS) {
    const ibv_wc_opcode opcode =
        done.load.head.opcode == IBV_WR_SEND ? IBV_WC_SEND : IBV_WC_RDMA_WRITE;
    push(*static_cast<completion_queue*>(queue->send_cq),
         completion_of(*queue, done.id, done.status, opcode, 0),
         std::exchange(queue->unreported, 0));
  }
  if (done.status != IBV_WC_SUCCESS) stop(*queue);
  return true;
}

ibv_wc_status device::receive(packet& load) {
  const auto found = queue_pairs_.find(load.head.to_qp);
  if (found == queue_pairs_.end() || found->second->state == IBV_QPS_ERR) {
    return IBV_WC_RETRY_EXC_ERR;
  }
  queue_pair& target = *found->second;
  const ibv_qp_attr& expected = target.attributes;
  if (!require(target.state >= IBV_QPS_RTR, "nothing is sent until the peer is ready to receive") ||
      !require(target.qp_type == load.head.type, "queue pairs talk to their own type")) {
    return IBV_WC_RETRY_EXC_ERR;
  }
  const std::uint16_t key = spec.partition_keys.at(expected.pkey_index);
  const std::uint16_t theirs = load.head.partition_key;
  if ((key | 0x8000) != (theirs | 0x8000) || ((key | theirs) & 0x8000) == 0) {
    return IBV_WC_RETRY_EXC_ERR;
  }
  if (target.qp_type == IBV_QPT_UD) {
    const bool wanted = load.head.key == expected.qkey && !target.own_receives.posted.empty();
    return wanted ? place_send(target, load) : IBV_WC_RETRY_EXC_ERR;
  }
  if (!require(expected.dest_qp_num == load.head.from_qp && expected.path_mtu == load.head.mtu &&
                   expected.rq_psn == load.head.first_psn,
               "both ends agree on the queue pairs, the MTU and the sequence")) {
    return IBV_WC_RETRY_EXC_ERR;
  }
  target.must_hear_first = false;
  if (load.head.opcode != IBV_WR_RDMA_WRITE) {
    for (const packet& write : std::exchange(target.unplaced_writes, {})) {
      std::byte* to = resolve(write.head.key, write.head.address, write.data.size(), 0);
      if (to != nullptr) std::memcpy(to, write.data.data(), write.data.size());
    }
  }
  return load.head.opcode == IBV_WR_SEND ? place_send(target, load) : serve(target, load);
}

ibv_wc_status device::serve(queue_pair& target, packet& load) {
  const ibv_wr_opcode opcode = load.head.opcode;
  const int access = opcode == IBV_WR_RDMA_WRITE  ? IBV_ACCESS_REMOTE_WRITE
                     : opcode == IBV_WR_RDMA_READ ? IBV_ACCESS_REMOTE_READ
                                                  : IBV_ACCESS_REMOTE_ATOMIC;
  if (!require((target.attributes.qp_access_flags & access) != 0,
               "a queue pair allows the access")) {
    return IBV_WC_REM_ACCESS_ERR;
  }
  if (load.head.size == 0) return IBV_WC_SUCCESS;
  if (!regions_.contains(load.head.key) && fetches(opcode)) return IBV_WC_REM_ACCESS_ERR;
  std::byte* place = resolve(load.head.key, load.head.address, load.head.size, access);
  if (place == nullptr) return IBV_WC_REM_ACCESS_ERR;
  if (opcode == IBV_WR_RDMA_WRITE) {
    target.unplaced_writes.push_back(std::move(load));
    return IBV_WC_SUCCESS;
  }
  load.data.assign(place, place + load.head.size);
  if (opcode == IBV_WR_RDMA_READ) {
    counted.bytes_served += load.head.size;
    return IBV_WC_SUCCESS;
  }

  std::uint64_t word = 0;
  if (!require(load.head.size == sizeof word && load.head.address % sizeof word == 0,
               "an atomic works on an aligned word")) {
    return IBV_WC_REM_INV_REQ_ERR;
  }
  std::memcpy(&word, place, sizeof word);
  if (opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
    word += load.head.compare_add;
  } else if (word == load.head.compare_add) {
    word = load.head.swap;
  }
  std::memcpy(place, &word, sizeof word);
  return IBV_WC_SUCCESS;
}

ibv_wc_status device::place_send(queue_pair& target, const packet& load) {
  auto* shared = static_cast<shared_queue*>(target.srq);
  auto& posted = shared != nullptr ? shared->receives.posted : target.own_receives.posted;
  if (!require(posted.size() > (shared != nullptr ? shared->deferred : 0),
               "a send finds a receive")) {
    return IBV_WC_RNR_RETRY_EXC_ERR;
  }
  const auto [id, segment] = posted.front();
  posted.pop_front();
  const std::size_t skipped = target.qp_type == IBV_QPT_UD ? sizeof(ibv_grh) : 0;
  const std::size_t size = skipped + load.data.size();
  std::byte* to = require(size <= segment.length, "a send fits its receive")
                      ? resolve(segment.lkey, segment.addr, size, IBV_ACCESS_LOCAL_WRITE)
                      : nullptr;
  if (to == nullptr) return IBV_WC_REM_OP_ERR;
  std::ranges::copy(load.data, to + skipped);
  push(*static_cast<completion_queue*>(target.recv_cq),
       completion_of(target, id, IBV_WC_SUCCESS, IBV_WC_RECV, static_cast<std::uint32_t>(size)), 0);
  return IBV_WC_SUCCESS;
}

void device::push(completion_queue& queue, const ibv_wc& done, std::size_t slots) {
  if (!require(std::ssize(queue.entries) < queue.cqe, "a completion queue never overruns")) return;
  queue.entries.push_back({done, slots});
  if (std::exchange(queue.armed, false)) {
    static_cast<completion_channel*>(queue.channel)->events.push_back(&queue);
    ring(queue.channel->fd);
  }
}

void device::stop(queue_pair& queue) {
  if (std::exchange(queue.state, IBV_QPS_ERR) == IBV_QPS_ERR) return;
  queue.unplaced_writes.clear();
  for (posted_send& unacknowledged : queue.sent) unacknowledged.status = IBV_WC_WR_FLUSH_ERR;
  for (const posted_receive& each : std::exchange(queue.own_receives.posted, {})) {
    push(*static_cast<completion_queue*>(queue.recv_cq),
         completion_of(queue, each.id, IBV_WC_WR_FLUSH_ERR, IBV_WC_RECV, 0), 0);
  }
  if (queue.srq != nullptr) raise(IBV_EVENT_QP_LAST_WQE_REACHED, &queue);
}

void device::join(std::uint32_t own, const device& peer, std::uint32_t theirs,
                  bool may_send_first) {
  queue_pair& queue = *queue_pairs_.at(own);
  require(queue.state == IBV_QPS_INIT, "a queue pair serves one attempt to connect");
  queue.state = IBV_QPS_RTS;
  queue.attributes.ah_attr.dlid = peer.lid;
  queue.attributes.dest_qp_num = theirs;
  queue.must_hear_first = !may_send_first;
}

void device::hang_up(std::uint32_t own) {
  if (const auto found = queue_pairs_.find(own); found != queue_pairs_.end()) stop(*found->second);
}

void device::break_datagrams() {
  for (const auto& [number, queue] : queue_pairs_) {
    if (queue->qp_type == IBV_QPT_UD) stop(*queue);
  }
}

void device::raise(ibv_event_type type, ibv_qp* subject) {
  ibv_async_event& event = events_.emplace_back();
  event.event_type = type;
  if (subject != nullptr) {
    event.element.qp = subject;
  } else {
    event.element.port_num = 1;
  }
  ring(context_.async_fd);
}

}  // namespace onward::fake
