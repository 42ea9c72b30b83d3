// The transport itself: its connections, its polling, and its few timers.

#include "verbs.hpp"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <bit>

#include "connector.hpp"
#include "process/handshake.hpp"
#include "support/unique_fd.hpp"

namespace onward::detail {
namespace verbs {
namespace {

using namespace std::chrono_literals;
using phase = connection::phase;

constexpr std::string_view address_key = "verbs";

constexpr duration first_retry = 50ms;
constexpr duration longest_retry = 1s;
constexpr duration unanswered_note = 60s;
constexpr duration pulse_interval = 5s;
/// By then every rank has finished its operations, so only courtesy is lost by leaving.
constexpr duration goodbye_patience = 5s;

bool same_secret(const job_secret& a, const job_secret& b) noexcept {
  std::byte difference{};
  for (std::size_t i = 0; i < a.size(); ++i) difference |= a[i] ^ b[i];
  return difference == std::byte{};
}

class endpoint final : public transport, private switchboard {
 public:
  endpoint(const port& where, const options& settings, const pool_plan& plan, directory& peers)
      : peers_(peers),
        device_(where, settings, plan),
        by_rank_(static_cast<std::size_t>(peers.job().size)),
        events_(::epoll_create1(EPOLL_CLOEXEC)),
        alarm_(::timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)) {
    check(events_ && alarm_ ? 0 : -1, "epoll_create1 or timerfd_create");
    connector_ = where.kind == fabric::iwarp ? make_managed_connector(device_, *this)
                                             : make_datagram_connector(device_, *this);
    for (const int source : {device_.completion_descriptor(), where.context->async_fd, alarm_.get(),
                             connector_->descriptor()}) {
      epoll_event interest{EPOLLIN, {.fd = source}};
      if (source >= 0)
        check(::epoll_ctl(events_.get(), EPOLL_CTL_ADD, source, &interest), "epoll_ctl");
    }
    local_.port = {.buffer_size = static_cast<std::uint32_t>(device_.plan().buffer_size),
                   .lid = where.attributes.lid,
                   .kind = where.kind,
                   .mtu = static_cast<std::uint8_t>(where.attributes.active_mtu),
                   .needs_grh = (where.attributes.flags & IBV_QPF_GRH_REQUIRED) != 0};
    local_.gids = where.gids;
    connector_->advertise(local_);
    busy_ = false;
  }

  [[nodiscard]] std::string_view name() const noexcept override { return "verbs"; }
  [[nodiscard]] std::string address() const { return local_.encode(); }
  [[nodiscard]] int descriptor() const noexcept override { return events_.get(); }

  void join() override {
    context_.map = &peers_.job();
    context_.password = net::derive_secret(peers_.job().secret, net::service::verbs);
  }

  [[nodiscard]] bool serves(peer_id peer) const noexcept override { return peers_.in_job(peer); }

  std::string obstacle(peer_id peer) override {
    try {
      look_up(index_of(peer));
      return {};
    } catch (const unusable& failure) {
      return failure.what();
    }
  }

  channel& channel_to(peer_id peer) override {
    if (connection* known = by_rank_[index_of(peer)]) return *known;
    connection& fresh = create(index_of(peer));
    request(fresh);
    return fresh;
  }

  bool poll() noexcept override {
    context_.sink = sink_;
    bool any = poll_receives() != 0;
    any |= poll_sends();
    // Looking at descriptors takes a system call, so a spinning rank does it once a clock tick.
    const duration now = device_.settings().clock();
    if (now != last_tick_ || !busy_) {
      any |= tick(now);
    } else if (!any) {
      any = connector_->poll();
    }
    if (!context_.unsettled.empty()) any |= settle_connections();
    return any;
  }

  void arm() noexcept override {
    device_.clear_completion_events();
    ibv_req_notify_cq(device_.receives(), 0);
    ibv_req_notify_cq(device_.sends(), 0);
    connector_->arm();
  }

  /// Only here and in arm(): a poll by another thread must not take a sleeper's event.
  void disarm() noexcept override {
    device_.clear_completion_events();
    last_tick_ = duration::min();
  }

  void close() noexcept override {
    context_.sink = sink_;
    leave_by_ = device_.settings().clock() + goodbye_patience;
    attempts_.clear();
    for (connection& each : connections_) each.say_goodbye();
    set_alarm();
  }

  [[nodiscard]] bool closed() const noexcept override {
    return leave_by_ &&
           (last_tick_ >= *leave_by_ || std::ranges::all_of(connections_, &connection::closed));
  }

 private:
  static constexpr int batch = 16;

  struct attempt {
    connection* to;
    duration began;
    duration next;
  };

  // Connecting.

  std::pair<verbs::address, path> look_up(int peer) {
    std::optional<verbs::address> remote =
        verbs::address::decode(peers_.address_of(peer_id{peer}, address_key));
    const std::string them = "rank " + std::to_string(peer);
    if (!remote) throw unusable(them + " has no usable RDMA port");
    const std::optional<path> route = choose_path(local_, *remote, context_.map->rank < peer);
    if (!route) {
      throw unusable("no address of " + device_.where().name() + " (" + describe(local_) +
                     ") can reach one of " + them + " (" + describe(*remote) +
                     "); set ONWARD_VERBS_DEVICE and ONWARD_VERBS_GID on each host");
    }
    return {std::move(*remote), *route};
  }

  connection& create(int peer) {
    auto [remote, route] = look_up(peer);
    connection& fresh = connections_.emplace_back(context_, peer, std::move(remote), route);
    by_rank_[peer] = &fresh;
    busy_ = true;
    try {
      if (!device_failure_.empty()) throw unusable(device_failure_);
      fresh.claim_buffers(connections_.size() - 1);
    } catch (const unusable& failure) {
      fresh.fail(failure.what());
    }
    const duration now = device_.settings().clock();
    attempts_.push_back({&fresh, now, now + first_retry});
    set_alarm();
    return fresh;
  }

  void request(connection& to) noexcept {
    try {
      if (to.state() < phase::open) connector_->request(to);
    } catch (const unusable& failure) {
      to.fail(failure.what());
    }
  }

  connection* admit(const offer& theirs) noexcept override {
    const job_map* map = context_.map;
    if (leave_by_ || !same_secret(theirs.secret, context_.password) || theirs.target != map->rank ||
        theirs.source < 0 || theirs.source >= map->size || theirs.source == map->rank) {
      return nullptr;
    }
    try {
      return by_rank_[theirs.source] != nullptr ? by_rank_[theirs.source] : &create(theirs.source);
    } catch (const std::runtime_error&) {
      return nullptr;  // The launcher is gone, and takes the job with it.
    }
  }

  void repeat_requests(duration now) noexcept {
    std::erase_if(attempts_, [](const attempt& each) { return each.to->state() >= phase::open; });
    for (attempt& each : attempts_) {
      if (now < each.next) continue;
      const duration waited = now - each.began;
      each.next = now + std::min(waited, longest_retry);
      if (waited >= unanswered_note) on_silence(*each.to);
      request(*each.to);
    }
  }

  /// Datagrams cannot tell a busy rank from a bad route, so time alone ends nothing.
  void on_silence(connection& to) noexcept {
    if (port_down_) return to.fail("the port is down");
    if (std::exchange(noted_silence_, true)) return;
    device_.settings().note(
        "rank " + std::to_string(to.peer()) + " has not answered for a minute (" +
        to.describe_route() +
        "). Unless it is computing or stopped, that path drops packets: set " +
        "ONWARD_VERBS_DEVICE and ONWARD_VERBS_GID, or ONWARD_TRANSPORTS=shm,tcp.");
  }

  // Polling.

  int poll_queue(ibv_cq* queue, std::array<ibv_wc, batch>& done) noexcept {
    const int count = ibv_poll_cq(queue, batch, done.data());
    if (count < 0) [[unlikely]]
      fail_all("ibv_poll_cq failed");
    return std::max(count, 0);
  }

  int poll_receives() noexcept {
    std::array<ibv_wc, batch> done;
    const int count = poll_queue(device_.receives(), done);
    for (const ibv_wc& each : std::span(done.data(), count)) {
      if (connection* from = sender_of(each)) [[likely]] {
        from->on_receive(each.wr_id, each.byte_len);
      } else {
        on_bad_receive(each);
      }
    }
    if (leave_by_ && count != 0) [[unlikely]] {
      for (connection& each : connections_) each.say_goodbye();  // A greeting may have come late.
    }
    return count;
  }

  /// The header names the sender, which saves a search; the queue pair proves it.
  connection* sender_of(const ibv_wc& done) noexcept {
    if (done.status != IBV_WC_SUCCESS || done.byte_len < sizeof(message_header)) return nullptr;
    message_header header;
    std::memcpy(&header, device_.pool()[done.wr_id].data, sizeof header);
    const auto source = static_cast<std::size_t>(header.source);
    connection* from = source < by_rank_.size() ? by_rank_[source] : nullptr;
    return from != nullptr && uses(*from, done.qp_num) ? from : nullptr;
  }

  static bool uses(const connection& candidate, std::uint32_t queue_pair) noexcept {
    return candidate.queue_pair() != nullptr && candidate.queue_pair()->qp_num == queue_pair;
  }

  void on_bad_receive(const ibv_wc& done) noexcept {
    if (device_.shared_queue() != nullptr && device_.post_receive(done.wr_id, nullptr) != 0) {
      fail_all("ibv_post_srq_recv failed");
    }
    const std::string status = device_.api().wc_status_str(done.status);
    fail_user_of(done.qp_num, done.status == IBV_WC_SUCCESS
                                  ? "it sent a malformed message"
                                  : "a receive ended with \"" + status + '"');
  }

  bool poll_sends() noexcept {
    std::array<ibv_wc, batch> done;
    const int count = poll_queue(device_.sends(), done);
    for (const ibv_wc& each : std::span(done.data(), count)) {
      const auto id = std::bit_cast<work_id>(each.wr_id);
      by_rank_[id.peer]->on_send_completion(id, each.status);
    }
    return count != 0;
  }

  /// Returns whether a failure was reported.
  bool settle_connections() noexcept {
    list<connection> pending;
    while (!context_.unsettled.empty()) pending.push_back(context_.unsettled.pop_front());
    bool any = false;
    while (!pending.empty()) {
      connection& next = pending.front();
      if (next.state() == phase::broken) {
        while (poll_receives() == batch) {  // What arrived before the break is still delivered.
        }
        next.report_failure();
        any = true;
      } else {
        next.unlink();
        next.settle();
      }
    }
    // Posting can break a connection, and nothing else would wake a sleeper to report that.
    for (const connection& each : context_.unsettled) any |= each.state() == phase::broken;
    return any;
  }

  // Events and timers.

  bool tick(duration now) noexcept {
    last_tick_ = now;
    bool any = connector_->poll();
    std::array<epoll_event, 4> ready;
    const int count = ::epoll_wait(events_.get(), ready.data(), ready.size(), 0);
    for (int i = 0; i < count; ++i) {
      const int source = ready[i].data.fd;
      std::uint64_t expirations = 0;
      if (source == alarm_.get()) std::ignore = ::read(source, &expirations, sizeof expirations);
      if (source == connector_->descriptor()) any |= connector_->read_events();
      if (source == device_.where().context->async_fd) read_device_events();
    }
    device_.cache().forget_changed();
    repeat_requests(now);
    if (now >= next_pulse_) {
      next_pulse_ = now + pulse_interval / 2;
      for (connection& each : connections_) each.check_pulse();
    }
    set_alarm();
    return any || (leave_by_ && now >= *leave_by_);
  }

  /// Keeps the descriptor waking a sleeper as often as the timers need.
  void set_alarm() noexcept {
    const bool hurried = !attempts_.empty() || leave_by_;
    const duration period = hurried ? first_retry : connections_.empty() ? 0ms : pulse_interval;
    if (std::exchange(alarm_period_, period) == period) return;
    const timespec interval{period / 1s, std::chrono::nanoseconds(period % 1s).count()};
    const itimerspec schedule{interval, interval};
    ::timerfd_settime(alarm_.get(), 0, &schedule, nullptr);
  }

  void read_device_events() noexcept {
    const library& api = device_.api();
    const port& where = device_.where();
    for (ibv_async_event event; api.get_async_event(where.context.get(), &event) == 0;) {
      const std::string text =
          where.name() + " reported \"" + api.event_type_str(event.event_type) + '"';
      api.ack_async_event(&event);  // At once: destroying an object waits for its events.
      switch (event.event_type) {
        case IBV_EVENT_QP_FATAL:
        case IBV_EVENT_QP_REQ_ERR:
        case IBV_EVENT_QP_ACCESS_ERR:
          fail_user_of(event.element.qp->qp_num, text);
          break;
        case IBV_EVENT_CQ_ERR:
        case IBV_EVENT_SRQ_ERR:
        case IBV_EVENT_DEVICE_FATAL:
          fail_all(text);
          break;
        case IBV_EVENT_PORT_ERR:
        case IBV_EVENT_PORT_ACTIVE:
          if (event.element.port_num != where.number) break;
          // Connections outlive a short outage, and a long one ends them by their own time-out.
          port_down_ = event.event_type == IBV_EVENT_PORT_ERR;
          if (port_down_) device_.settings().note(text + "; check its cable and switch.");
          break;
        default:
          break;
      }
    }
  }

  /// The connector deals with one that is not yet open, and may try again.
  void fail_user_of(std::uint32_t queue_pair, const std::string& cause) noexcept {
    for (connection& each : connections_) {
      if (each.state() == phase::open && uses(each, queue_pair)) each.fail(cause);
    }
  }

  void fail_all(const std::string& cause) noexcept {
    if (device_failure_.empty()) device_failure_ = cause;
    for (connection& each : connections_) each.fail(cause);
  }

  directory& peers_;
  adapter device_;
  connection_context context_{device_, nullptr, nullptr, {}};
  std::vector<connection*> by_rank_;
  unique_fd events_;
  unique_fd alarm_;
  std::unique_ptr<connector> connector_;
  std::deque<connection> connections_;  // Destroyed first: a queue pair before its identifier.
  std::vector<attempt> attempts_;
  verbs::address local_;
  duration last_tick_ = duration::min();
  duration next_pulse_{};
  duration alarm_period_{};
  std::optional<duration> leave_by_;
  std::string device_failure_;
  bool port_down_ = false;
  bool noted_silence_ = false;
};

/// Creation can fail well within the stated limits, if only because other libraries pin memory too.
std::unique_ptr<endpoint> open_largest(const port& where, const options& settings,
                                       directory& known) {
  const auto peers = static_cast<std::size_t>(known.job().size - 1);
  for (pool_plan plan = pool_plan::fit(peers, where.limits, settings.pin_limit);;) {
    try {
      return std::make_unique<endpoint>(where, settings, plan, known);
    } catch (const unusable&) {
      const std::size_t refused = plan.bytes(plan.peers);
      plan = pool_plan::fit(peers, where.limits, refused);
      if (plan.bytes(plan.peers) >= refused) throw;
    }
  }
}

}  // namespace
}  // namespace verbs

opening open_verbs(const open_request& request) {
  return open_verbs(request.peers, verbs::options::from_settings());
}

opening open_verbs(directory& peers, const verbs::options& settings) {
  std::string address;
  opening result{.opened = nullptr, .problem = {}, .worth_mentioning = true};
  try {
    const std::vector<verbs::port> ports = verbs::find_ports();
    result.worth_mentioning = !ports.empty() || !settings.device.empty();
    const verbs::port best = verbs::choose_port(ports, settings);
    result.problem = best.name() + ": ";
    auto opened = verbs::open_largest(best, settings, peers);
    address = opened->address();
    result.opened = std::move(opened);
    result.problem.clear();
  } catch (const verbs::unusable& failure) {
    result.problem += failure.what();
  }
  peers.publish(verbs::address_key, address);
  return result;
}

}  // namespace onward::detail
