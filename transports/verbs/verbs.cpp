// The transport itself: its rails, the choice among them for each peer, and what wakes a sleeper.

#include "verbs.hpp"

#include <sys/epoll.h>
#include <sys/timerfd.h>

#include <algorithm>
#include <unordered_set>

#include "nearness.hpp"
#include "rail.hpp"
#include "support/unique_fd.hpp"

namespace onward::detail {
namespace verbs {
namespace {

/// By then every rank has finished its operations, so only courtesy is lost by leaving.
constexpr duration goodbye_patience = std::chrono::seconds(5);

class rail_set final : public transport, private remote_memory {
 public:
  /// Publishes the rails' addresses.
  rail_set(std::unique_ptr<rail_map> map, std::vector<std::unique_ptr<rail>> rails,
           std::size_t nearest, directory& peers)
      : peers_(peers),
        map_(std::move(map)),
        rails_(std::move(rails)),
        nearest_(nearest),
        home_(*rails_[nearest]),
        events_(::epoll_create1(EPOLL_CLOEXEC)),
        alarm_(::timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC)) {
    check(events_ && alarm_ ? 0 : -1, "epoll_create1 or timerfd_create");
    watch(alarm_.get());
    for (const auto& each : rails_) {
      for (const int source : each->descriptors()) watch(source);
    }
    map_->publish(nearest);
    const auto& hosts = peers.job().host_of;
    speaks_for_host_ =
        std::ranges::find(hosts, peers.host_of(peers.self())) - hosts.begin() == peers.job().rank;
    busy_ = false;
  }

  /// The first `count` rails, in pairs, share their long reads.
  void stripe(std::size_t count) {
    for (std::size_t nth = 0; nth < count / 2 * 2; ++nth) {
      rails_[nth]->stripe_with([this, nth](int peer) { return partner_of(nth, peer); });
    }
  }

  [[nodiscard]] std::string_view name() const noexcept override { return "verbs"; }
  [[nodiscard]] int descriptor() const noexcept override { return events_.get(); }
  [[nodiscard]] bool serves(peer_id peer) const noexcept override { return peers_.in_job(peer); }

  std::string obstacle(peer_id peer) override {
    try {
      map_->legs_to(index_of(peer));
      return {};
    } catch (const unusable& failure) {
      return failure.what();
    }
  }

  channel& channel_to(peer_id peer) override {
    return offer_channel(*rails_[map_->legs_to(index_of(peer)).front().own], peer);
  }

  channel* next_channel(peer_id peer, const channel& given_up) override {
    const std::vector<leg>& order = map_->legs_to(index_of(peer));
    const auto last = std::ranges::find_if(order, [&](const leg& each) {
      return rails_[each.own]->find(index_of(peer)) == &given_up;
    });
    if (order.end() - last < 2) return nullptr;
    const auto name = [&](const leg& each) { return rails_[each.own]->device().where().name(); };
    if (std::exchange(speaks_for_host_, false)) {
      home_.device().settings().note("trying " + name(last[1]) + " instead of " + name(last[0]) +
                                     ": " + given_up.stall_reason());
    }
    return &offer_channel(*rails_[last[1].own], peer);
  }

  bool poll() noexcept override {
    const bool any = lone_rail_ ? home_.poll(sink_) : poll_rails();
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
    return home_.device().where().read_depth() != 0 ? this : nullptr;
  }

 private:
  [[nodiscard]] duration now() const noexcept { return home_.device().settings().clock(); }

  void watch(int source) {
    epoll_event interest{EPOLLIN, {.fd = source}};
    check(::epoll_ctl(events_.get(), EPOLL_CTL_ADD, source, &interest), "epoll_ctl");
  }

  connection& connect(rail& through, peer_id peer) {
    connection& link = through.connect(index_of(peer));
    if (link.state() != connection::phase::open) set_alarm();
    return link;
  }

  /// The peer will look for a stripe's key on its own rail's partner, so those must be a leg too.
  connection* partner_of(std::size_t nth, int peer) noexcept {
    const leg* first = map_->find(peer, &leg::own, nth);
    const leg* second = map_->find(peer, &leg::own, nth ^ 1U);
    const bool paired = second != nullptr && second->theirs == (first->theirs ^ 1U);
    return paired ? &connect(*rails_[second->own], peer_id{peer}) : nullptr;
  }

  /// The sink ignores the failure of a channel that it was not yet using.
  channel& offer_channel(rail& through, peer_id peer) {
    connection& link = connect(through, peer);
    link.rely_on(connection::use::frames);
    link.repeat_report();
    return link;
  }

  [[gnu::noinline]] bool poll_rails() noexcept {
    bool any = false;
    for (const auto& each : rails_) any |= each->in_use() && each->poll(sink_);
    return any;
  }

  /// Looking at descriptors takes a system call, so a spinning rank does it once a clock tick.
  [[gnu::noinline]] bool look_around() noexcept {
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

  // Atomics are atomic only within one adapter. So a rank's regions are all on its nearest rail,
  // and a key names that rail, above the adapter's own key.

  std::unique_ptr<remote_region> share(std::span<std::byte> memory) noexcept override {
    if (has_atomics()) {
      const connection* self = connection_to(peers_.self(), nearest_);
      if (self == nullptr || self->state() > connection::phase::open) return nullptr;
    }
    std::unique_ptr<window_region> region = home_.device().pin_window(memory);
    if (!region) return nullptr;
    region->key = {reinterpret_cast<std::uintptr_t>(memory.data()),
                   std::uint64_t{nearest_} << 32U | region->handle->rkey};
    return region;
  }

  [[nodiscard]] bool has_atomics() const noexcept override {
    return home_.device().where().has_atomics();
  }

  void start(remote_access& access) noexcept override {
    if (connection* link = connection_to(access.peer, access.key[1] >> 32U)) {
      link->start(access);
    } else {
      access.outcome = remote_access::state::refused;
    }
  }

  void abandon(peer_id peer) noexcept override {
    for (const auto& each : rails_) {
      if (connection* link = serves(peer) ? each->find(index_of(peer)) : nullptr) link->sever();
    }
  }

  connection* connection_to(peer_id peer, std::size_t their_rail) noexcept {
    if (!serves(peer) || unreached_.contains(peer)) return nullptr;
    try {
      const leg* way = map_->find(index_of(peer), &leg::theirs, their_rail);
      return way != nullptr ? &connect(*rails_[way->own], peer) : nullptr;
    } catch (const std::runtime_error&) {
      unreached_.insert(peer);
      return nullptr;
    }
  }

  directory& peers_;
  std::unique_ptr<rail_map> map_;
  std::vector<std::unique_ptr<rail>> rails_;
  std::size_t nearest_;
  rail& home_;  // That rail.
  bool lone_rail_ = rails_.size() == 1;
  std::unordered_set<peer_id> unreached_;
  unique_fd events_;
  unique_fd alarm_;
  bool speaks_for_host_;
  unsigned fruitful_polls_ = 0;
  duration last_tick_ = duration::min();
  duration alarm_period_{};
  std::optional<duration> leave_by_;
  bool out_of_patience_ = false;
};

std::size_t ranks_on_host(const job_map& job) {
  return static_cast<std::size_t>(std::ranges::count(job.host_of, job.host_of[job.rank]));
}

/// Creation can fail well within the stated limits, if only because other libraries pin memory too.
std::unique_ptr<rail> open_largest(const port& where, const options& settings, const job_map& job,
                                   rail_map& map, std::size_t nth) {
  demand wanted{.peers = static_cast<std::size_t>(job.size - 1),
                .ranks_on_host = ranks_on_host(job),
                .pin_limit = settings.pin_limit,
                .shared_queue = where.shared_queue};
  for (pool_plan plan = pool_plan::fit(wanted, where.limits);;) {
    try {
      return std::make_unique<rail>(where, settings, plan, job, map, nth);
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
  auto map = std::make_unique<rail_map>(peers);
  std::vector<std::unique_ptr<rail>> rails;
  std::vector<port> opened;
  std::string problem;
  for (const port& each : ports) {
    try {
      rails.push_back(open_largest(each, settings, peers.job(), *map, rails.size()));
      map->add(rails.back()->own_address(), each.name());
      opened.push_back(each);
    } catch (const unusable& failure) {
      if (problem.empty()) problem = each.name() + ": " + failure.what();
    }
  }
  if (rails.empty()) throw unusable(problem);
  const std::span equals = std::span(opened).first(count_best(opened));
  const std::size_t nearest = nearest_port(equals, settings.processors, peers.job().rank);
  auto made = std::make_unique<rail_set>(std::move(map), std::move(rails), nearest, peers);
  // Where every adapter has a rank to keep it busy, stripes would only take another's bandwidth.
  if (2 * ranks_on_host(peers.job()) <= equals.size()) made->stripe(equals.size());
  return made;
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
    result.worth_mentioning =
        !settings.ports.empty() || std::ranges::any_of(ports, &verbs::port::has_connections);
    result.opened = verbs::open_rails(verbs::choose_ports(ports, settings), settings, peers);
  } catch (const verbs::unusable& failure) {
    result.problem = failure.what();
    peers.publish(verbs::address_key(0), "");
  }
  return result;
}

}  // namespace onward::detail
