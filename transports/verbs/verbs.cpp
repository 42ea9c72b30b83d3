// The transport itself: its rails, the choice among them for each peer, and what wakes a sleeper.

#include "verbs.hpp"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "rail.hpp"
#include "support/unique_fd.hpp"

namespace onward::detail {
namespace verbs {
namespace {

/// By then every rank has finished its operations, so only courtesy is lost by leaving.
constexpr duration goodbye_patience = std::chrono::seconds(5);

struct window_region final : remote_region {
  owned<ibv_mr> handle;
};

class rail_set final : public transport, private remote_memory {
 public:
  /// Publishes the rails' addresses.
  rail_set(std::vector<std::unique_ptr<rail>> rails, std::size_t nearest, directory& peers)
      : peers_(peers),
        rails_(std::move(rails)),
        first_(*rails_.front()),
        nearest_(nearest),
        events_(::epoll_create1(EPOLL_CLOEXEC)),
        alarm_(::timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)) {
    check(events_ && alarm_ ? 0 : -1, "epoll_create1 or timerfd_create");
    watch(alarm_.get());
    for (const auto& each : rails_) {
      for (const int source : each->descriptors()) watch(source);
    }
    for (std::size_t nth = 0; nth < rails_.size(); ++nth) {
      address published = rails_[nth]->own_address();
      published.port.rails = static_cast<std::uint8_t>(rails_.size());
      published.port.nearest_rail = static_cast<std::uint8_t>(nearest_);
      peers_.publish(address_key(nth), published.encode());
    }
    const std::vector<int>& hosts = peers.job().host_of;
    speaks_for_host_ =
        std::ranges::find(hosts, peers.host_of(peers.self())) - hosts.begin() == peers.job().rank;
    busy_ = false;
  }

  [[nodiscard]] std::string_view name() const noexcept override { return "verbs"; }
  [[nodiscard]] int descriptor() const noexcept override { return events_.get(); }
  [[nodiscard]] bool serves(peer_id peer) const noexcept override { return peers_.in_job(peer); }

  std::string obstacle(peer_id peer) override {
    try {
      rails_to(index_of(peer));
      return {};
    } catch (const unusable& failure) {
      return failure.what();
    }
  }

  channel& channel_to(peer_id peer) override {
    return offer_channel(*rails_to(index_of(peer)).front(), peer);
  }

  channel* next_channel(peer_id peer, const channel& given_up) override {
    const std::vector<rail*>& order = rails_to(index_of(peer));
    const auto last = std::ranges::find_if(
        order, [&](const rail* each) { return each->find(index_of(peer)) == &given_up; });
    if (order.end() - last < 2) return nullptr;
    if (std::exchange(speaks_for_host_, false)) {
      first_.device().settings().note("trying " + last[1]->device().where().name() +
                                      " instead of " + last[0]->device().where().name() + ": " +
                                      given_up.stall_reason());
    }
    return &offer_channel(*last[1], peer);
  }

  bool poll() noexcept override {
    const bool any = poll_rails();
    // A rank that has work looks at the clock only now and then.
    constexpr unsigned polls_between_looks = 32;
    if (any && !leave_by_ && ++fruitful_polls_ % polls_between_looks != 0) return true;
    return look_around() || any;
  }

  void arm() noexcept override {
    for (const auto& each : rails_) each->arm();
    last_tick_ = duration::min();
  }

  /// Only here and in arm(): a poll by another thread must not take a sleeper's event.
  void disarm() noexcept override {
    for (const auto& each : rails_) each->device().clear_completion_events();
    last_tick_ = duration::min();
  }

  void close() noexcept override {
    leave_by_ = now() + goodbye_patience;
    for (const auto& each : rails_) each->close(sink_);
    set_alarm();
  }

  [[nodiscard]] bool closed() const noexcept override {
    return leave_by_ && (out_of_patience_ || std::ranges::all_of(rails_, &rail::closed));
  }

  remote_memory* remote() noexcept override {
    return first_.device().where().read_depth() != 0 ? this : nullptr;
  }

 private:
  [[nodiscard]] duration now() const noexcept { return first_.device().settings().clock(); }

  void watch(int source) {
    epoll_event interest{EPOLLIN, {.fd = source}};
    check(::epoll_ctl(events_.get(), EPOLL_CTL_ADD, source, &interest), "epoll_ctl");
  }

  /// The rails that may reach a peer, in the order in which both ends try them. Throws `unusable`
  /// if there is none.
  const std::vector<rail*>& rails_to(int peer) {
    if (const auto known = orders_.find(peer); known != orders_.end()) return known->second;
    const std::optional<address> theirs =
        address::decode(peers_.address_of(peer_id{peer}, address_key(0)));
    const std::size_t common =
        std::min<std::size_t>(rails_.size(), theirs ? theirs->port.rails : 1);
    // Both ends must be on one rail, so each gets the nearest for half of its peers.
    const int rank = peers_.job().rank;
    const bool ours = ((rank + peer) % 2 != 0) == (rank < peer);
    const std::size_t preferred = ours || !theirs ? nearest_ : theirs->port.nearest_rail;

    std::vector<rail*> order;
    std::string first_obstacle;
    for (std::size_t nth = 0; nth < common; ++nth) {
      try {
        std::ignore = rails_[nth]->look_up(peer);
        order.insert(nth == preferred ? order.begin() : order.end(), rails_[nth].get());
      } catch (const unusable& failure) {
        if (first_obstacle.empty()) first_obstacle = failure.what();
      }
    }
    if (order.empty()) throw unusable(first_obstacle);
    return orders_[peer] = std::move(order);
  }

  connection& connect(rail& through, peer_id peer) {
    connection& link = through.connect(index_of(peer));
    if (link.state() != connection::phase::open) set_alarm();
    return link;
  }

  /// The sink ignores the failure of a channel that it was not yet using.
  channel& offer_channel(rail& through, peer_id peer) {
    connection& link = connect(through, peer);
    link.repeat_report();
    return link;
  }

  bool poll_rails() noexcept {
    bool any = false;
    for (const auto& each : rails_) any |= each->in_use() && each->poll(sink_);
    return any;
  }

  /// Looking at descriptors takes a system call, so a spinning rank does it once a clock tick.
  bool look_around() noexcept {
    const duration time = now();
    bool any = false;
    if (time == last_tick_ && busy_ && !leave_by_) {
      for (const auto& each : rails_) any |= each->poll_connector();
      if (any) set_alarm();
      return any;
    }
    last_tick_ = time;
    std::array<epoll_event, 32> ready;
    const int count = ::epoll_wait(events_.get(), ready.data(), ready.size(), 0);
    for (const epoll_event& event : std::span(ready.data(), std::max(count, 0))) {
      const int source = event.data.fd;
      std::uint64_t expirations = 0;
      if (source == alarm_.get()) std::ignore = ::read(source, &expirations, sizeof expirations);
      for (const auto& each : rails_) any |= each->on_readable(source);
    }
    for (const auto& each : rails_) {
      any |= each->tick(sink_, time);
      if (leave_by_) each->close(sink_);  // A connection may have opened late.
    }
    set_alarm();
    any |= poll_rails();
    return any || (leave_by_ && time >= *leave_by_ && !std::exchange(out_of_patience_, true));
  }

  /// Keeps the descriptor waking a sleeper as often as the timers need.
  void set_alarm() noexcept {
    duration period = leave_by_ ? first_retry : duration::zero();
    for (const auto& each : rails_) {
      if (!each->in_use()) continue;
      busy_ = true;
      period =
          period == duration::zero() ? each->tick_period() : std::min(period, each->tick_period());
    }
    if (std::exchange(alarm_period_, period) == period) return;
    const std::chrono::seconds second(1);
    const timespec interval{period / second, std::chrono::nanoseconds(period % second).count()};
    const itimerspec schedule{interval, interval};
    ::timerfd_settime(alarm_.get(), 0, &schedule, nullptr);
  }

  // Remote memory is on the first rail, since atomics are atomic only within one adapter.

  std::unique_ptr<remote_region> share(std::span<std::byte> memory) noexcept override {
    adapter& device = first_.device();
    if (has_atomics()) {
      const connection* self = first_connection_to(peers_.self());
      if (self == nullptr || self->state() > connection::phase::open) return nullptr;
    }
    const unsigned access = IBV_ACCESS_LOCAL_WRITE | device.where().remote_access();
    auto region = std::make_unique<window_region>();
    do {
      region->handle =
          device.api().register_memory(device.domain(), memory.data(), memory.size(), access);
    } while (!region->handle && device.cache().evict_all());
    if (!region->handle) return nullptr;
    region->key = {reinterpret_cast<std::uintptr_t>(memory.data()), region->handle->rkey};
    return region;
  }

  [[nodiscard]] bool has_atomics() const noexcept override {
    return first_.device().where().has_atomics();
  }

  void start(remote_access& access) noexcept override {
    if (connection* link = first_connection_to(access.peer)) {
      link->start(access);
    } else {
      access.outcome = remote_access::state::refused;
    }
  }

  void abandon(peer_id peer) noexcept override {
    connection* link = serves(peer) ? first_.find(index_of(peer)) : nullptr;
    if (link != nullptr) link->sever();
  }

  connection* first_connection_to(peer_id peer) noexcept {
    if (!serves(peer) || unreached_.contains(peer)) return nullptr;
    try {
      return &connect(first_, peer);
    } catch (const std::runtime_error&) {
      unreached_.insert(peer);
      return nullptr;
    }
  }

  directory& peers_;
  std::vector<std::unique_ptr<rail>> rails_;
  rail& first_;
  std::size_t nearest_;
  std::unordered_map<int, std::vector<rail*>> orders_;
  std::unordered_set<peer_id> unreached_;  // By the first rail.
  unique_fd events_;
  unique_fd alarm_;
  bool speaks_for_host_;
  unsigned fruitful_polls_ = 0;
  duration last_tick_ = duration::min();
  duration alarm_period_{};
  std::optional<duration> leave_by_;
  bool out_of_patience_ = false;
};

/// Creation can fail well within the stated limits, if only because other libraries pin memory too.
std::unique_ptr<rail> open_largest(const port& where, const options& settings, directory& peers,
                                   std::size_t nth) {
  const job_map& job = peers.job();
  demand wanted{.peers = static_cast<std::size_t>(job.size - 1),
                .ranks_on_host = static_cast<std::size_t>(
                    std::ranges::count(job.host_of, job.host_of[job.rank])),
                .pin_limit = settings.pin_limit,
                .shared_queue = where.shared_queue};
  for (pool_plan plan = pool_plan::fit(wanted, where.limits);;) {
    try {
      return std::make_unique<rail>(where, settings, plan, peers, nth);
    } catch (const unusable&) {
      wanted.pin_limit = plan.first_bytes();
      plan = pool_plan::fit(wanted, where.limits);
      if (plan.first_bytes() >= wanted.pin_limit) throw;
    }
  }
}

/// Throws `unusable`, for the best port, if none opens.
std::unique_ptr<transport> open_rails(const std::vector<port>& ports, options settings,
                                      directory& peers) {
  settings.pin_limit /= ports.size();
  std::vector<std::unique_ptr<rail>> rails;
  std::vector<port> opened;
  std::string problem;
  for (const port& each : ports) {
    try {
      rails.push_back(open_largest(each, settings, peers, rails.size()));
      opened.push_back(each);
    } catch (const unusable& failure) {
      if (problem.empty()) problem = each.name() + ": " + failure.what();
    }
  }
  if (rails.empty()) throw unusable(problem);
  const std::size_t nearest = nearest_port(opened, settings.numa_node, peers.job().rank);
  return std::make_unique<rail_set>(std::move(rails), nearest, peers);
}

}  // namespace
}  // namespace verbs

opening open_verbs(const open_request& request) {
  return open_verbs(request.peers, verbs::options::from_settings());
}

opening open_verbs(directory& peers, const verbs::options& settings) {
  opening result{.opened = nullptr, .problem = {}, .worth_mentioning = true};
  try {
    const std::vector<verbs::port> ports = verbs::find_ports();
    result.worth_mentioning = !ports.empty() || !settings.device.empty();
    result.opened = verbs::open_rails(verbs::choose_ports(ports, settings), settings, peers);
  } catch (const verbs::unusable& failure) {
    result.problem = failure.what();
    peers.publish(verbs::address_key(0), "");
  }
  return result;
}

}  // namespace onward::detail
