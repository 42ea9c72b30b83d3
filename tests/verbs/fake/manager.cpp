#include "manager.hpp"

#include <ifaddrs.h>
#include <rdma/rdma_cma.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "device.hpp"

namespace onward::fake {
namespace {

constexpr std::uint32_t test_network = 0xc0000200;

struct manager_event : rdma_cm_event {
  std::vector<char> data;
};

struct event_channel : rdma_event_channel {
  std::deque<std::unique_ptr<manager_event>> events;
};

struct identifier : rdma_cm_id {
  device* owner = nullptr;
  identifier* partner = nullptr;
  std::uint32_t queue_pair = 0;
  int unacknowledged = 0;
  enum { idle, listening, connecting, asked, established } state = idle;
};

std::vector<identifier*> identifiers;
std::size_t blocked = 0;

identifier& self(rdma_cm_id* id) { return *static_cast<identifier*>(id); }

identifier& create(rdma_event_channel* channel, void* context) {
  identifier& made = *identifiers.emplace_back(new identifier{});
  made.channel = channel;
  made.context = context;
  return made;
}

void report(identifier& to, rdma_cm_event_type type, int status = 0, const void* data = nullptr,
            std::uint8_t size = 0) {
  auto& events = static_cast<event_channel*>(to.channel)->events;
  manager_event& event = *events.emplace_back(std::make_unique<manager_event>());
  event.id = &to;
  event.event = type;
  event.status = status;
  event.data.assign(static_cast<const char*>(data), static_cast<const char*>(data) + size);
  event.param.conn.private_data = event.data.data();
  event.param.conn.private_data_len = size;
  ::eventfd_write(to.channel->fd, 1);
}

/// Ends an attempt to connect, at the side that made it.
void give_up(identifier& caller, rdma_cm_event_type type, int status, const void* data = nullptr,
             std::uint8_t size = 0) {
  if (caller.partner != nullptr) std::exchange(caller.partner, nullptr)->partner = nullptr;
  caller.state = identifier::idle;
  caller.owner->hang_up(caller.queue_pair);
  report(caller, type, status, data, size);
}

identifier* listener_at(const sockaddr_in& address) {
  const auto found = std::ranges::find_if(identifiers, [&](const identifier* each) {
    return each->state == identifier::listening &&
           each->route.addr.src_sin.sin_addr.s_addr == address.sin_addr.s_addr;
  });
  return found == identifiers.end() ? nullptr : *found;
}

void destroy(identifier& old) {
  if (old.owner != nullptr)
    old.owner->require(old.unacknowledged == 0, "every event is acknowledged");
  if (old.state == identifier::connecting) ++blocked;
  if (old.partner != nullptr && old.state == identifier::asked) {
    give_up(*old.partner, RDMA_CM_EVENT_REJECTED, -ECONNRESET);
  } else if (old.partner != nullptr && old.state == identifier::established) {
    give_up(*old.partner, RDMA_CM_EVENT_DISCONNECTED, 0);
  } else if (old.partner != nullptr) {
    old.partner->partner = nullptr;
  }
  std::erase_if(static_cast<event_channel*>(old.channel)->events,
                [&](const auto& event) { return event->id == &old; });
  std::erase(identifiers, &old);
  delete &old;
}

}  // namespace

std::size_t time_out_connects() {
  std::size_t count = 0;
  for (identifier* each : identifiers) {
    if (each->state != identifier::connecting) continue;
    give_up(*each, RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT);
    ++count;
  }
  return count;
}

std::size_t blocking_destroys() { return blocked; }

}  // namespace onward::fake

using namespace onward::fake;

// The host has an interface on its RDMA device, and another that is not.
int getifaddrs(ifaddrs** first) noexcept {
  static std::array<sockaddr_in, 2> addresses;
  static std::array<ifaddrs, 2> interfaces;
  static std::array<char, 4> name{"eth"};
  const std::array<std::uint32_t, 2> numbers{0xc6336401, test_network + plugged_in().at(0)->lid};
  for (std::size_t i = 0; i < 2; ++i) {
    addresses[i] = {AF_INET, 0, {htonl(numbers[i])}, {}};
    interfaces[i].ifa_name = name.data();
    interfaces[i].ifa_addr = reinterpret_cast<sockaddr*>(&addresses[i]);
  }
  interfaces[0].ifa_next = &interfaces[1];
  *first = interfaces.data();
  return 0;
}
void freeifaddrs(ifaddrs* /*first*/) noexcept {}

rdma_event_channel* rdma_create_event_channel() {
  return new event_channel{{::eventfd(0, EFD_SEMAPHORE | EFD_CLOEXEC)}, {}};
}

void rdma_destroy_event_channel(rdma_event_channel* channel) {
  auto& events = static_cast<event_channel*>(channel)->events;
  while (!events.empty()) destroy(self(events.front()->id));  // Requests that were never read.
  ::close(channel->fd);
  delete static_cast<event_channel*>(channel);
}

int rdma_get_cm_event(rdma_event_channel* channel, rdma_cm_event** event) {
  auto& events = static_cast<event_channel*>(channel)->events;
  for (eventfd_t one = 0; ::eventfd_read(channel->fd, &one) == 0 && events.empty();) {
  }
  if (events.empty()) return errno = EAGAIN, -1;
  *event = events.front().release();
  events.pop_front();
  ++self((*event)->id).unacknowledged;
  return 0;
}

int rdma_ack_cm_event(rdma_cm_event* event) {
  --self(event->id).unacknowledged;
  delete static_cast<manager_event*>(event);
  return 0;
}

const char* rdma_event_str(rdma_cm_event_type type) {
  return type == RDMA_CM_EVENT_REJECTED ? "RDMA_CM_EVENT_REJECTED" : "another event";
}

int rdma_create_id(rdma_event_channel* channel, rdma_cm_id** id, void* context,
                   rdma_port_space /*space*/) {
  *id = &create(channel, context);
  return 0;
}
int rdma_destroy_id(rdma_cm_id* id) { return destroy(self(id)), 0; }

int rdma_bind_addr(rdma_cm_id* id, sockaddr* address) {
  device* own = plugged_in().at(0);
  id->route.addr.src_sin = *reinterpret_cast<sockaddr_in*>(address);
  if (id->route.addr.src_sin.sin_addr.s_addr != htonl(test_network + own->lid))
    return errno = ENODEV, -1;
  self(id).owner = own;
  id->verbs = own->opened_context();
  id->port_num = 1;
  return 0;
}
int rdma_listen(rdma_cm_id* id, int /*backlog*/) {
  return self(id).state = identifier::listening, 0;
}

int rdma_resolve_addr(rdma_cm_id* id, sockaddr* source, sockaddr* target, int /*timeout*/) {
  self(id).owner = listener_at(*reinterpret_cast<sockaddr_in*>(source))->owner;
  id->route.addr.dst_sin = *reinterpret_cast<sockaddr_in*>(target);
  return report(self(id), RDMA_CM_EVENT_ADDR_RESOLVED), 0;
}
int rdma_resolve_route(rdma_cm_id* id, int /*timeout*/) {
  return report(self(id), RDMA_CM_EVENT_ROUTE_RESOLVED), 0;
}

int rdma_init_qp_attr(rdma_cm_id* /*id*/, ibv_qp_attr* state, int* mask) {
  state->qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
  *mask = IBV_QP_STATE | IBV_QP_ACCESS_FLAGS;
  return 0;
}

int rdma_connect(rdma_cm_id* id, rdma_conn_param* terms) {
  identifier& caller = self(id);
  caller.queue_pair = terms->qp_num;
  const identifier* listener = listener_at(id->route.addr.dst_sin);
  if (listener == nullptr) return give_up(caller, RDMA_CM_EVENT_REJECTED, -ECONNREFUSED), 0;
  identifier& callee = create(listener->channel, listener->context);
  callee.owner = listener->owner;
  callee.partner = &caller;
  callee.state = identifier::asked;
  caller.partner = &callee;
  caller.state = identifier::connecting;
  report(callee, RDMA_CM_EVENT_CONNECT_REQUEST, 0, terms->private_data, terms->private_data_len);
  return 0;
}

int rdma_accept(rdma_cm_id* id, rdma_conn_param* terms) {
  identifier& callee = self(id);
  if (callee.partner == nullptr) return errno = ECONNRESET, -1;
  identifier& caller = *callee.partner;
  callee.queue_pair = terms->qp_num;
  callee.owner->join(callee.queue_pair, *caller.owner, caller.queue_pair, false);
  caller.owner->join(caller.queue_pair, *callee.owner, callee.queue_pair, true);
  callee.state = caller.state = identifier::established;
  report(callee, RDMA_CM_EVENT_ESTABLISHED);
  report(caller, RDMA_CM_EVENT_ESTABLISHED, 0, terms->private_data, terms->private_data_len);
  return 0;
}

int rdma_reject(rdma_cm_id* id, const void* data, std::uint8_t size) {
  if (identifier* caller = self(id).partner)
    give_up(*caller, RDMA_CM_EVENT_REJECTED, -ECONNRESET, data, size);
  return 0;
}
