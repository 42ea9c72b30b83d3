// Connects through the RDMA connection manager, with the offers as private data. If both sides ask
// at once, the lower rank rejects the other's request, and the higher one then accepts.

#include <ifaddrs.h>
#include <net/if.h>
#include <rdma/rdma_cma.h>

#include <algorithm>
#include <unordered_map>

#include "connector.hpp"

namespace onward::detail::verbs {
namespace {

struct manager_library {
  decltype(&rdma_create_event_channel) create_event_channel;
  decltype(&rdma_destroy_event_channel) destroy_event_channel;
  decltype(&rdma_create_id) create_id;
  decltype(&rdma_destroy_id) destroy_id;
  decltype(&rdma_bind_addr) bind_addr;
  decltype(&rdma_listen) listen;
  decltype(&rdma_resolve_addr) resolve_addr;
  decltype(&rdma_resolve_route) resolve_route;
  decltype(&rdma_init_qp_attr) init_qp_attr;
  decltype(&rdma_connect) connect;
  decltype(&rdma_accept) accept;
  decltype(&rdma_reject) reject;
  decltype(&rdma_get_cm_event) get_cm_event;
  decltype(&rdma_ack_cm_event) ack_cm_event;
  decltype(&rdma_event_str) event_str;
};

manager_library load_manager() {
  const shared_object object("librdmacm.so.1", "librdmacm1");
  manager_library api{};
  object.bind(api.create_event_channel, "rdma_create_event_channel");
  object.bind(api.destroy_event_channel, "rdma_destroy_event_channel");
  object.bind(api.create_id, "rdma_create_id");
  object.bind(api.destroy_id, "rdma_destroy_id");
  object.bind(api.bind_addr, "rdma_bind_addr");
  object.bind(api.listen, "rdma_listen");
  object.bind(api.resolve_addr, "rdma_resolve_addr");
  object.bind(api.resolve_route, "rdma_resolve_route");
  object.bind(api.init_qp_attr, "rdma_init_qp_attr");
  object.bind(api.connect, "rdma_connect");
  object.bind(api.accept, "rdma_accept");
  object.bind(api.reject, "rdma_reject");
  object.bind(api.get_cm_event, "rdma_get_cm_event");
  object.bind(api.ack_cm_event, "rdma_ack_cm_event");
  object.bind(api.event_str, "rdma_event_str");
  return api;
}

union ip_endpoint {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;
};

ip_endpoint endpoint_of(const gid& entry, std::uint16_t port) noexcept {
  ip_endpoint at{.v6 = {}};
  if (entry.ipv4()) {
    at.v4 = {AF_INET, port, {}, {}};
    std::memcpy(&at.v4.sin_addr, &entry.raw[12], sizeof at.v4.sin_addr);
  } else {
    at.v6 = {AF_INET6, port, 0, {}, 0};
    std::memcpy(&at.v6.sin6_addr, entry.raw.data(), entry.raw.size());
  }
  return at;
}

std::optional<gid> gid_of(const sockaddr* at) noexcept {
  gid entry{.type = gid_type::ip};
  if (at != nullptr && at->sa_family == AF_INET) {
    entry.raw[10] = entry.raw[11] = 0xff;
    std::memcpy(&entry.raw[12], &reinterpret_cast<const sockaddr_in*>(at)->sin_addr, 4);
  } else if (at != nullptr && at->sa_family == AF_INET6) {
    std::memcpy(entry.raw.data(), &reinterpret_cast<const sockaddr_in6*>(at)->sin6_addr, 16);
  } else {
    return std::nullopt;
  }
  return entry;
}

class managed_connector final : public connector {
 public:
  managed_connector(adapter& device, switchboard& board)
      : device_(device),
        board_(board),
        api_(load_manager()),
        events_(own(api_.create_event_channel(), api_.destroy_event_channel,
                    "rdma_create_event_channel (is the module rdma_ucm loaded?)")) {
    set_nonblocking(events_->fd);
    ifaddrs* first = nullptr;
    check(::getifaddrs(&first), "getifaddrs");
    const owned<ifaddrs, void> interfaces(first, {::freeifaddrs});
    for (const ifaddrs* each = first; each != nullptr; each = each->ifa_next) {
      const std::optional<gid> entry = gid_of(each->ifa_addr);
      if (entry && !entry->link_local() && (each->ifa_flags & IFF_LOOPBACK) == 0) listen_on(*entry);
    }
    if (listeners_.empty()) throw unusable("iWARP needs an IP address on the port's interface");
  }

  void advertise(address& local) const override { local.gids = addresses_; }

  void request(connection& to) override {
    link& attempt = link_to(to);
    if (attempt.id) return;
    attempt.id = create_id(&attempt);
    ip_endpoint source = endpoint_of(to.route().from, 0);
    ip_endpoint target = endpoint_of(to.route().to, to.route().to.listener);
    check(api_.resolve_addr(attempt.id.get(), &source.any, &target.any, resolution_ms),
          "rdma_resolve_addr");
  }

  bool read_events() noexcept override {
    bool any = false;
    for (rdma_cm_event* raw = nullptr; api_.get_cm_event(events_.get(), &raw) == 0; any = true) {
      // Copied, because an identifier cannot be destroyed until its events are acknowledged.
      event next{raw->id, raw->event, raw->status, std::nullopt};
      const bool carries_data =
          raw->event >= RDMA_CM_EVENT_CONNECT_REQUEST && raw->event <= RDMA_CM_EVENT_ESTABLISHED;
      if (carries_data && raw->param.conn.private_data_len >= sizeof(offer)) {
        std::memcpy(&next.theirs.emplace(), raw->param.conn.private_data, sizeof(offer));
      }
      api_.ack_cm_event(raw);
      dispatch(next);
    }
    return any;
  }

  [[nodiscard]] int descriptor() const noexcept override { return events_->fd; }

 private:
  static constexpr int resolution_ms = 10'000;

  struct event {
    rdma_cm_id* id;
    rdma_cm_event_type type;
    int status;
    std::optional<offer> theirs;
  };
  struct link {
    connection* to = nullptr;
    owned<rdma_cm_id> id;
    /// The lower rank's request, held until it has rejected ours: destroying an identifier in the
    /// middle of connecting would block.
    owned<rdma_cm_id> rival;
    offer rival_offer{};
  };

  owned<rdma_cm_id> create_id(link* owner) {
    rdma_cm_id* id = nullptr;
    check(api_.create_id(events_.get(), &id, owner, RDMA_PS_TCP), "rdma_create_id");
    return {id, {api_.destroy_id}};
  }

  /// Binding tells which device an address belongs to.
  void listen_on(gid entry) {
    owned<rdma_cm_id> id = create_id(nullptr);
    ip_endpoint at = endpoint_of(entry, 0);
    const port& local = device_.where();
    if (listeners_.size() == address::max_gids || api_.bind_addr(id.get(), &at.any) != 0 ||
        id->verbs == nullptr || id->verbs->device->name != local.device ||
        id->port_num != local.number) {
      return;
    }
    constexpr int backlog = 1024;
    check(api_.listen(id.get(), backlog), "rdma_listen");
    const rdma_addr& bound = id->route.addr;
    entry.listener = entry.ipv4() ? bound.src_sin.sin_port : bound.src_sin6.sin6_port;
    addresses_.push_back(entry);
    listeners_.push_back(std::move(id));
  }

  link& link_to(connection& to) {
    link& found = links_[to.peer()];
    found.to = &to;
    return found;
  }

  void dispatch(const event& next) noexcept {
    link* attempt = static_cast<link*>(next.id->context);
    try {
      if (next.type == RDMA_CM_EVENT_CONNECT_REQUEST) {
        owned<rdma_cm_id> id(next.id, {api_.destroy_id});
        connection* from = next.theirs ? board_.admit(*next.theirs) : nullptr;
        if (from == nullptr) {
          api_.reject(id.get(), nullptr, 0);
          return;
        }
        attempt = &link_to(*from);
        on_request(*attempt, std::move(id), *next.theirs);
      } else if (attempt != nullptr && attempt->to->state() < connection::phase::broken) {
        advance(*attempt, next);
      }
    } catch (const unusable& failure) {
      attempt->to->fail(failure.what());
      attempt->rival.reset();
    }
  }

  void on_request(link& attempt, owned<rdma_cm_id> id, const offer& theirs) {
    connection& from = *attempt.to;
    const bool failed = from.state() >= connection::phase::broken;
    if (!failed && !attempt.id) {
      accept(attempt, std::move(id), theirs);
    } else if (from.state() == connection::phase::connecting && theirs.source < theirs.target) {
      attempt.rival = std::move(id);
      attempt.rival_offer = theirs;
    } else {
      const offer ours = from.make_offer(failed ? offer::step::refusal : offer::step::request);
      api_.reject(id.get(), &ours, sizeof ours);
    }
  }

  void accept(link& attempt, owned<rdma_cm_id> id, const offer& theirs) {
    id->context = &attempt;
    offer ours;
    rdma_conn_param terms = prepare(*attempt.to, id.get(), offer::step::acceptance, ours);
    // It fails if the peer has tired of waiting, and then the peer asks again.
    if (api_.accept(id.get(), &terms) != 0) return;
    attempt.id = std::move(id);
    attempt.to->accept(theirs);
  }

  /// The queue pair is our own rather than the manager's, so that it can share the adapter's
  /// protection domain. On iWARP the kernel takes it through the remaining states.
  rdma_conn_param prepare(connection& to, rdma_cm_id* id, offer::step kind, offer& ours) {
    to.create_queue_pair();
    ibv_qp_attr state{};
    state.qp_state = IBV_QPS_INIT;
    int mask = 0;
    check(api_.init_qp_attr(id, &state, &mask), "rdma_init_qp_attr");
    check(device_.api().modify_qp(to.queue_pair(), &state, mask), "ibv_modify_qp");
    to.post_own_receives();

    ours = to.make_offer(kind);
    rdma_conn_param terms{};
    terms.private_data = &ours;
    terms.private_data_len = sizeof ours;
    // Some adapters begin with a read.
    terms.responder_resources = terms.initiator_depth = std::max<std::uint8_t>(to.read_depth(), 1);
    terms.srq = device_.plan().shared_queue ? 1 : 0;
    terms.qp_num = ours.queue_pair;
    return terms;
  }

  void advance(link& attempt, const event& next) {
    connection& to = *attempt.to;
    switch (next.type) {
      case RDMA_CM_EVENT_ADDR_RESOLVED:
        check(api_.resolve_route(next.id, resolution_ms), "rdma_resolve_route");
        break;
      case RDMA_CM_EVENT_ROUTE_RESOLVED: {
        offer ours;
        rdma_conn_param terms = prepare(to, next.id, offer::step::request, ours);
        check(api_.connect(next.id, &terms), "rdma_connect");
        break;
      }
      case RDMA_CM_EVENT_ESTABLISHED:
        if (to.state() != connection::phase::connecting) break;  // This side accepted.
        if (!next.theirs || board_.admit(*next.theirs) != &to) {
          throw unusable("something other than the rank answered at its address");
        }
        attempt.rival.reset();
        to.accept(*next.theirs);
        to.greet();  // On iWARP, the side that connected must be the first to send.
        break;
      case RDMA_CM_EVENT_TIMEWAIT_EXIT:
      case RDMA_CM_EVENT_ADDR_CHANGE:
        break;
      default:
        on_setback(attempt, next);
    }
  }

  void on_setback(link& attempt, const event& next) {
    connection& to = *attempt.to;
    if (next.theirs && next.theirs->kind == offer::step::refusal) {
      throw unusable(refused_by_peer);
    }
    if (to.greeted()) throw unusable("the connection was closed");
    // A rank that is away from the library lets requests time out. Only its kernel can say no.
    const bool worth_retrying = next.theirs || to.state() == connection::phase::accepted ||
                                (next.type != RDMA_CM_EVENT_ADDR_ERROR &&
                                 (next.status == -ETIMEDOUT || next.status == -ECONNRESET));
    attempt.id.reset();
    if (!worth_retrying)
      to.set_back(call_failure(api_.event_str(next.type), std::abs(next.status)));
    if (to.state() >= connection::phase::broken) return attempt.rival.reset();
    to.create_queue_pair();
    if (attempt.rival) accept(attempt, std::move(attempt.rival), attempt.rival_offer);
  }

  adapter& device_;
  switchboard& board_;
  manager_library api_;
  owned<rdma_event_channel, void> events_;
  std::vector<gid> addresses_;
  std::vector<owned<rdma_cm_id>> listeners_;
  std::unordered_map<int, link> links_;
};

}  // namespace

std::unique_ptr<connector> make_managed_connector(adapter& device, switchboard& board) {
  return std::make_unique<managed_connector>(device, board);
}

}  // namespace onward::detail::verbs
